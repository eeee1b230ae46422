// The time types of transport/time.h, repeated so that this folder depends on no other.
#pragma once

#include <chrono>

namespace flit::cc {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;

inline double Seconds(Duration duration) { return static_cast<double>(duration.count()) * 1e-9; }

}  // namespace flit::cc
