// The clock and the randomness of one endpoint.
#pragma once

#include <array>
#include <cstdint>

#include "flit/base/fast_clock.h"

namespace flit::internal {

// By default both are the machine's. A simulation overrides them, which is how it runs the real
// protocol in virtual time and gives one history for each seed.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual Instant Now();
  // What to add to Now() for the time of day, on which hosts roughly agree.
  virtual Duration TimeOfDayOffset();
  // Bits that nobody else can predict.
  virtual std::array<uint64_t, 2> DrawSecret();

 private:
  FastClock clock_;
};

// A random number from the kernel, never zero. Thread-safe.
uint64_t RandomNumber();

}  // namespace flit::internal
