// Which seeds a random simulation tries.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace flit::testing {

struct Seeds {
  // From 1, unless FLIT_SEED says otherwise. FLIT_SEEDS overrides the count, as tools/soak does.
  explicit Seeds(uint64_t usual_count) : count(usual_count) {
    if (const char* const text = secure_getenv("FLIT_SEED")) first = std::stoull(text);
    if (const char* const text = secure_getenv("FLIT_SEEDS")) count = std::stoull(text);
  }

  // Whether so many seeds are sure to meet every kind of fault.
  bool are_many() const { return count >= 100; }

  uint64_t first = 1;
  uint64_t count;
};

}  // namespace flit::testing
