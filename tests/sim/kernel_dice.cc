#include "flit/tests/sim/kernel_dice.h"

#include <sys/random.h>

#include <random>
#include <span>

namespace flit::testing {
namespace {

std::mt19937_64& Generator() {
  static std::mt19937_64 generator;
  return generator;
}

}  // namespace

void SeedKernelDice(uint64_t seed) { Generator().seed(seed); }

}  // namespace flit::testing

extern "C" ssize_t getrandom(void* buffer, size_t length, unsigned /*flags*/) {
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(buffer), length)) {
    byte = flit::testing::Generator()();
  }
  return static_cast<ssize_t>(length);
}
