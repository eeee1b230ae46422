#include "flit/base/environment.h"

#include <sys/random.h>

#include <cerrno>
#include <random>

namespace flit::internal {

Instant Environment::Now() { return clock_.Now(); }

Duration Environment::TimeOfDayOffset() {
  return std::chrono::system_clock::now().time_since_epoch() - Now().time_since_epoch();
}

std::array<uint64_t, 2> Environment::DrawSecret() { return {RandomNumber(), RandomNumber()}; }

uint64_t RandomNumber() {
  uint64_t number = 0;
  while (number == 0) {
    if (getrandom(&number, sizeof(number), 0) >= 0 || errno == EINTR) continue;
    // A sandbox may forbid the system call. A std::random_device is far slower to make.
    std::random_device device;
    number = uint64_t{device()} << 32 | device();
  }
  return number;
}

}  // namespace flit::internal
