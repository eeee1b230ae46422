#pragma once

#include <chrono>

namespace flit {

using Duration = std::chrono::nanoseconds;

// A reading of std::chrono::steady_clock or, on a simulated network, of virtual time.
using Instant = std::chrono::steady_clock::time_point;

// A timeout that never expires, and the deadline that it gives.
inline constexpr Duration kForever = Duration::max();
inline constexpr Instant kNever = Instant::max();

}  // namespace flit
