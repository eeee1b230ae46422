// Flit's types for lengths of time and points in time.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <utility>

namespace flit {

using Duration = std::chrono::nanoseconds;

// A reading of std::chrono::steady_clock or, on a simulated network, of virtual time.
using Instant = std::chrono::steady_clock::time_point;

// A timeout that never expires, and the deadline that it gives.
inline constexpr Duration kForever = Duration::max();
inline constexpr Instant kNever = Instant::max();

// The type of Flit's duration parameters. What is too long for nanoseconds, such as
// milliseconds::max(), becomes kForever, where a plain conversion would overflow.
class SaturatingDuration : public Duration {
 public:
  constexpr SaturatingDuration() : Duration(0) {}
  constexpr SaturatingDuration(Duration length) : Duration(length) {}
  template <std::integral Rep, typename Period>
    requires std::convertible_to<std::chrono::duration<Rep, Period>, Duration>
  constexpr SaturatingDuration(std::chrono::duration<Rep, Period> length)
      : Duration(Saturate(length)) {}

 private:
  template <typename Rep, typename Period>
  static constexpr Duration Saturate(std::chrono::duration<Rep, Period> length) {
    constexpr int64_t kMost = kForever / std::chrono::duration<int64_t, Period>(1);
    if (std::cmp_greater(length.count(), kMost)) return kForever;
    return std::cmp_less(length.count(), -kMost) ? -kForever : Duration(length);
  }
};

}  // namespace flit
