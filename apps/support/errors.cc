#include "flit/apps/support/errors.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace flit::apps {
namespace {

constexpr char kUsageMark[] = "flit.apps/usage";
constexpr char kPlainMark[] = "flit.apps/plain";

}  // namespace

absl::Status UsageError(std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(std::string(message));
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
}

absl::Status PlainFailure(std::string_view message) {
  absl::Status status = absl::UnknownError(std::string(message));
  status.SetPayload(kPlainMark, absl::Cord());
  return status;
}

bool IsPlainFailure(const absl::Status& status) {
  return status.GetPayload(kPlainMark).has_value();
}

absl::Status SystemError(std::string_view what) {
  const int number = errno;
  return {absl::ErrnoToStatusCode(number),
          absl::StrCat(std::string(what), ": ", std::generic_category().message(number))};
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  const std::string message = absl::StrCat(std::string(context), ": ", status.message());
  return ExitStatus(status) == 2 ? UsageError(message) : absl::Status(status.code(), message);
}

int ExitStatus(const absl::Status& status) {
  if (status.ok()) return 0;
  return status.GetPayload(kUsageMark).has_value() ? 2 : 1;
}

std::string OneLine(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7F) {
      absl::StrAppendFormat(&line, "\\x%02x", byte);
    } else {
      line += c;
    }
  }
  return line;
}

void PrintNote(std::string_view text) { std::fprintf(stderr, "%s\n", OneLine(text).c_str()); }

}  // namespace flit::apps
