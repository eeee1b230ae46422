// The library's own output on stderr.
#pragma once

#include <string_view>

namespace flit::internal {

// Writes "<prefix><text>" and a newline, if stderr can take that at once. It never blocks on a full
// pipe, and a pipe with no reader raises no SIGPIPE. Returns false if the line was dropped.
bool PrintLine(std::string_view text, std::string_view prefix = "flit: ");

// For wrong use that no status can report.
[[noreturn, gnu::cold]] void Die(std::string_view cause);

}  // namespace flit::internal
