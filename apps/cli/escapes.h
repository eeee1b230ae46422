// Any bytes as text. The escapes are \t, \n, \r, \\, \" and \x with exactly two digits: C's \x
// would take the "a" of "\x00a" for a third.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace flit::apps {

bool IsUtf8(std::string_view bytes);

// Whether it is UTF-8 with no control character but tabs.
bool IsPrintable(std::string_view bytes);

// In double quotes. The result is printable, and has no tab.
std::string Quote(std::string_view bytes);

absl::StatusOr<std::string> Unescape(std::string_view text);

// "name":"bytes", or "name_base64":"..." for bytes that are not UTF-8, which JSON cannot hold.
std::string JsonMember(const std::string& name, std::string_view bytes);

}  // namespace flit::apps
