#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Any bytes as text. The escapes are \t, \n, \r, \\, \" and \x with exactly two digits: C's \x
// would take the "a" of "\x00a" for a third.
namespace flit::masstree::cli {

bool IsUtf8(std::string_view bytes);

// Whether it is UTF-8 with no control character but tabs.
bool IsPrintable(std::string_view bytes);

// In double quotes. The result is printable, and has no tab.
std::string Quote(std::string_view bytes);

absl::StatusOr<std::string> Unescape(std::string_view text);

}  // namespace flit::masstree::cli
