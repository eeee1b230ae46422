// eRPC's arithmetic helpers.
#pragma once

#include <cmath>
#include <numeric>

#include "erpc/basics.h"

namespace erpc {

template <typename T>
constexpr bool is_power_of_two(T x) {
  return x > 0 && __builtin_popcountll(static_cast<uint64_t>(x)) == 1;
}

// The least multiple of `kStep` that is not below `x`.
template <uint64_t kStep, typename T>
constexpr T round_up(T x) {
  static_assert(is_power_of_two(kStep), "round_up needs a power of two");
  return static_cast<T>((static_cast<uint64_t>(x) + kStep - 1) / kStep * kStep);
}

// The lowest and the highest bit that is set, counted from 1; 0 if none is.
inline size_t lsb_index(int x) { return static_cast<size_t>(__builtin_ffs(x)); }
inline size_t msb_index(int x) {
  return x == 0 ? 0 : static_cast<size_t>(32 - __builtin_clz(static_cast<unsigned>(x)));
}

constexpr size_t ceil(double x) {
  return static_cast<size_t>(x) + (static_cast<double>(static_cast<size_t>(x)) < x ? 1U : 0U);
}

// The population standard deviation, or 0 if there are no values.
double stddev(const std::vector<double>& values);

}  // namespace erpc
