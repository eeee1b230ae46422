// eRPC's cycle counter, unit conversions and timers.
#pragma once

#include <time.h>

#include <chrono>

#include "erpc/basics.h"

namespace erpc {

// The processor's cycle counter; nanoseconds where there is none to read.
inline size_t rdtsc() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<size_t>(now.count());
#endif
}
inline size_t dpath_rdtsc() { return rdtsc(); }

// The rate of rdtsc() in GHz. The first call takes 10 ms.
double measure_rdtsc_freq();

inline double to_nsec(size_t cycles, double ghz) { return static_cast<double>(cycles) / ghz; }
inline double to_usec(size_t cycles, double ghz) { return to_nsec(cycles, ghz) / 1e3; }
inline double to_msec(size_t cycles, double ghz) { return to_nsec(cycles, ghz) / 1e6; }
inline double to_sec(size_t cycles, double ghz) { return to_nsec(cycles, ghz) / 1e9; }

inline size_t ns_to_cycles(double ns, double ghz) { return static_cast<size_t>(ns * ghz); }
inline size_t us_to_cycles(double us, double ghz) { return ns_to_cycles(us * 1e3, ghz); }
inline size_t ms_to_cycles(double ms, double ghz) { return ns_to_cycles(ms * 1e6, ghz); }

// Waits by spinning.
inline void nano_sleep(size_t ns, double ghz) {
  const size_t until = rdtsc() + ns_to_cycles(static_cast<double>(ns), ghz);
  while (rdtsc() < until) {
  }
}

// `start` is a reading of CLOCK_REALTIME.
double ns_since(const timespec& start);
inline double sec_since(const timespec& start) { return ns_since(start) / 1e9; }

// The time since it was made or reset.
class ChronoTimer {
 public:
  void reset() { start_ = Clock::now(); }

  size_t get_ns() const {
    return static_cast<size_t>(std::chrono::nanoseconds(Clock::now() - start_).count());
  }
  double get_us() const { return static_cast<double>(get_ns()) / 1e3; }
  double get_ms() const { return static_cast<double>(get_ns()) / 1e6; }
  double get_sec() const { return static_cast<double>(get_ns()) / 1e9; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

// Averages the intervals from start() to stop().
class TscTimer {
 public:
  TscTimer() : start_tsc_(0), tsc_sum_(0), num_calls_(0) {}

  void start() { start_tsc_ = rdtsc(); }
  void stop() {
    tsc_sum_ += rdtsc() - start_tsc_;
    ++num_calls_;
  }
  void reset() { *this = TscTimer(); }

  size_t avg_cycles() const { return num_calls_ == 0 ? 0 : tsc_sum_ / num_calls_; }
  double avg_sec(double ghz) const { return to_sec(avg_cycles(), ghz); }
  double avg_usec(double ghz) const { return to_usec(avg_cycles(), ghz); }
  double avg_nsec(double ghz) const { return to_nsec(avg_cycles(), ghz); }

  union {
    size_t start_tsc_;
    size_t start_tsc;
  };
  union {
    size_t tsc_sum_;
    size_t tsc_sum;
  };
  union {
    size_t num_calls_;
    size_t num_calls;
  };
};

}  // namespace erpc
