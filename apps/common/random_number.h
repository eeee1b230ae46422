#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>

namespace flit::apps {

// From the kernel, and never zero. Making a std::random_device takes far longer in a guest.
inline uint64_t RandomNumber() {
  uint64_t number = 0;
  while (number == 0) {
    if (getrandom(&number, sizeof(number), 0) < 0 && errno != EINTR) std::abort();
  }
  return number;
}

}  // namespace flit::apps
