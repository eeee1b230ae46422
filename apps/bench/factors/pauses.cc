#include "flit/apps/bench/factors/pauses.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

void Pause(int /*signal*/) {
  const int saved = errno;
  const timespec millisecond = {0, 1'000'000};
  nanosleep(&millisecond, nullptr);
  errno = saved;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pauses>> Pauses::Start() {
  struct sigaction action = {};
  action.sa_handler = Pause;
  action.sa_flags = SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);

  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGALRM;
  event._sigev_un._tid = gettid();
  timer_t timer = {};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return apps::SystemError("timer_create");
  const itimerspec schedule = {{0, 10'000'000}, {0, 10'000'000}};
  timer_settime(timer, 0, &schedule, nullptr);
  return std::unique_ptr<Pauses>(new Pauses(timer));
}

}  // namespace flit::bench
