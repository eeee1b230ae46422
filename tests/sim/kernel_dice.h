// Seeds getrandom(), which a program that links this has replaced. The services draw their salts
// and identifiers there, and those decide whether a torn write shows. For one thread.
#pragma once

#include <cstdint>

namespace flit::testing {

void SeedKernelDice(uint64_t seed);

}  // namespace flit::testing
