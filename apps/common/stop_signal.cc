#include "flit/apps/common/stop_signal.h"

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace flit::apps {
namespace {

std::atomic<bool> stop_requested = false;

// The signal may land on any thread, and posting is one of the few things its handler may do.
sem_t stop_posted;

void OnSignal(int /*number*/) {
  const int saved = errno;
  stop_requested.store(true);
  sem_post(&stop_posted);
  errno = saved;
}

}  // namespace

void CatchStopSignals() {
  [[maybe_unused]] static const int initialised = sem_init(&stop_posted, 0, 0);
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool StopRequested() { return stop_requested.load(std::memory_order_relaxed); }

void WaitForStop() {
  while (!StopRequested()) sem_wait(&stop_posted);
}

}  // namespace flit::apps
