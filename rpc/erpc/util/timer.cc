// Implements eRPC's timers, and measures the cycle counter's frequency.
#include "util/timer.h"

namespace erpc {
namespace {

struct Reading {
  size_t cycles;
  std::chrono::steady_clock::time_point time;
};

// Both clocks at one moment: the tightest of several tries, since any one may be interrupted.
Reading ReadBoth() {
  Reading best = {};
  size_t least_spread = SIZE_MAX;
  for (int i = 0; i < 16; ++i) {
    const Reading reading = {rdtsc(), std::chrono::steady_clock::now()};
    const size_t spread = rdtsc() - reading.cycles;
    if (spread >= least_spread) continue;
    least_spread = spread;
    best = reading;
  }
  return best;
}

}  // namespace

double measure_rdtsc_freq() {
  static const double ghz = [] {
    const Reading first = ReadBoth();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const Reading last = ReadBoth();
    return static_cast<double>(last.cycles - first.cycles) /
           std::chrono::duration<double, std::nano>(last.time - first.time).count();
  }();
  return ghz;
}

double ns_since(const timespec& start) {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return static_cast<double>(now.tv_sec - start.tv_sec) * 1e9 +
         static_cast<double>(now.tv_nsec - start.tv_nsec);
}

}  // namespace erpc
