#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace flit::internal {

inline void PrintLine(std::string_view text) {
  std::fprintf(stderr, "flit: %.*s\n", static_cast<int>(text.size()), text.data());
}

// For wrong use that no status can report.
[[noreturn, gnu::cold, gnu::noinline]] inline void Die(std::string_view cause) {
  PrintLine(cause);
  std::abort();
}

}  // namespace flit::internal
