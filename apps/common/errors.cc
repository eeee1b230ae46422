#include "flit/apps/common/errors.h"

#include <cerrno>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace flit::apps {
namespace {

constexpr char kUsageMark[] = "flit.apps/usage";

}  // namespace

absl::Status UsageError(std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(std::string(message));
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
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

}  // namespace flit::apps
