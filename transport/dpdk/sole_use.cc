#include "flit/transport/dpdk/sole_use.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

namespace flit::internal {
namespace {

bool Membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

void SoleUse::Grant() {
  static const bool revocable = Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  if (revocable) granted_.store(true, std::memory_order_release);
}

void SoleUse::Revoke() {
  if (!granted_.exchange(false)) return;
  while (!Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {  // It fails only when memory is short.
    std::this_thread::yield();
  }
  while (inside_.load(std::memory_order_acquire)) std::this_thread::yield();
}

}  // namespace flit::internal
