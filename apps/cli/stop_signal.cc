#include "flit/apps/cli/stop_signal.h"

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace flit::apps {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<bool> hung_up = false;
std::function<void()> hangup_action;

// The signal may land on any thread, and posting is one of the few things its handler may do.
sem_t stop_posted;

void OnSignal(int number) {
  const int saved = errno;
  (number == SIGHUP ? hung_up : stop_requested).store(true);
  sem_post(&stop_posted);
  errno = saved;
}

void Catch(int number) {
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void CatchStopSignals() {
  [[maybe_unused]] static const int initialised = sem_init(&stop_posted, 0, 0);
  Catch(SIGINT);
  Catch(SIGTERM);
}

void OnHangup(std::function<void()> action) {
  hangup_action = std::move(action);
  Catch(SIGHUP);
}

void RequestStop() { OnSignal(SIGTERM); }

bool StopRequested() { return stop_requested.load(std::memory_order_relaxed); }

void WaitForStop() {
  while (!StopRequested()) {
    sem_wait(&stop_posted);
    if (hung_up.exchange(false)) hangup_action();
  }
}

}  // namespace flit::apps
