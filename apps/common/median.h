#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace flit::apps {

// NaN if there are no values, which a Report then leaves out.
inline double Median(std::vector<double> values) {
  if (values.empty()) return std::nan("");
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace flit::apps
