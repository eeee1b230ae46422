// eRPC's two random number generators.
#pragma once

#include <stdint.h>

#include <random>

namespace erpc {

// Seeded by the system.
class SlowRand {
 public:
  SlowRand() {
    std::random_device device;
    std::seed_seq seeds{device(), device(), device(), device()};
    engine_.seed(seeds);
  }

  uint64_t next_u64() { return engine_(); }

 private:
  std::mt19937_64 engine_;
};

// A linear congruential generator, with Knuth's MMIX constants. Set the seed to repeat a sequence.
class FastRand {
 public:
  FastRand() : seed_(SlowRand().next_u64()) {}

  uint32_t next_u32() {
    seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(seed_ >> 32);
  }

  union {
    uint64_t seed_;
    uint64_t seed;
  };
};

}  // namespace erpc
