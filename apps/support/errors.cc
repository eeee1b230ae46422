#include "flit/apps/support/errors.h"

#include <utf8.h>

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

// The two sets of control characters, and those that reverse the direction of what follows.
bool SteersTerminal(uint32_t character) {
  return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
         (character >= 0x202A && character <= 0x202E) ||
         (character >= 0x2066 && character <= 0x2069);
}

void AppendInHex(std::string_view bytes, std::string& text) {
  for (const char byte : bytes) absl::StrAppendFormat(&text, "\\x%02x", static_cast<uint8_t>(byte));
}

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
  for (auto at = text.begin(); at != text.end();) {
    const auto invalid = utf8::find_invalid(at, text.end());
    while (at != invalid) {
      const auto start = at;
      const uint32_t character = utf8::unchecked::next(at);
      if (SteersTerminal(character)) {
        AppendInHex({start, at}, line);
      } else {
        line.append(start, at);
      }
    }
    if (at != text.end()) AppendInHex({&*at++, 1}, line);
  }
  return line;
}

void PrintNote(std::string_view text) { std::fprintf(stderr, "%s\n", OneLine(text).c_str()); }

}  // namespace flit::apps
