#include "flit/base/thread.h"

#include <pthread.h>

#include "absl/strings/str_cat.h"
#include "flit/base/fork.h"

namespace flit::internal {
namespace {

thread_local ThreadOrigin this_threads_origin;

[[maybe_unused]] const ForkWatch* const restores_signals_in_child = new ForkWatch([] {
  if (const std::optional<sigset_t>& mask = this_threads_origin.signals)
    pthread_sigmask(SIG_SETMASK, &*mask, nullptr);
});

}  // namespace

ThreadOrigin ThreadOrigin::OfThisThread() {
  ThreadOrigin origin = this_threads_origin;
  if (!origin.signals) pthread_sigmask(SIG_BLOCK, nullptr, &origin.signals.emplace());
  return origin;
}

void ThreadOrigin::Adopt(const char* name) const {
  pthread_setname_np(pthread_self(), name);
  if (cpus) sched_setaffinity(0, sizeof(*cpus), &*cpus);
  this_threads_origin.signals = signals;
}

absl::Status CannotStartThread(const char* name, const std::system_error& error) {
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot start the thread ", name, ": ", error.code().message(),
                   "; check the limits on processes (ulimit -u, pids.max) and on memory"));
}

bool PinThisThread(int cpu) {
  cpu_set_t cpus;
  if (cpu < 0 || cpu >= CPU_SETSIZE) return false;
  if (!this_threads_origin.cpus && sched_getaffinity(0, sizeof(cpus), &cpus) == 0) {
    this_threads_origin.cpus = cpus;
  }
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  return sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}

}  // namespace flit::internal
