#include "flit/transport/transport.h"

#include <sys/random.h>

#include <cerrno>
#include <random>

namespace flit::internal {

Instant Transport::Now() { return clock_.Now(); }

std::array<uint64_t, 2> Transport::DrawSecret() { return DrawSystemSecret(); }

std::array<uint64_t, 2> DrawSystemSecret() {
  std::array<uint64_t, 2> secret{};
  ssize_t drawn = 0;
  do {
    drawn = getrandom(secret.data(), sizeof(secret), 0);
  } while (drawn < 0 && errno == EINTR);
  if (drawn != sizeof(secret)) {  // A sandbox may forbid the system call.
    std::random_device device;
    for (uint64_t& word : secret) word = uint64_t{device()} << 32 | device();
  }
  return secret;
}

}  // namespace flit::internal
