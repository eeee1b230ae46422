#pragma once

#include <chrono>

namespace flit::cc {

// The rest of Flit's time types, repeated so that this folder depends on no other.
using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;

inline double Seconds(Duration duration) { return static_cast<double>(duration.count()) * 1e-9; }

}  // namespace flit::cc
