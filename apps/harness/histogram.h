// Statistics of measurements: a histogram of latencies, and a median.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flit/transport/time.h"

namespace flit::apps {

// Any number of times, of any length, in 57 KiB. Percentiles are within 0.4% of the true ones.
class Histogram {
 public:
  // A negative time counts as zero.
  void Record(Duration time) {
    ++buckets_[BucketOf(static_cast<uint64_t>(std::max<int64_t>(time.count(), 0)))];
    ++count_;
  }

  void Merge(const Histogram& other);

  // The least time that `fraction` of those recorded do not exceed. Zero if there are none.
  Duration Percentile(double fraction) const;

  uint64_t count() const { return count_; }

 private:
  // Each power of two is cut into 2^kPrecisionBits buckets.
  static constexpr int kPrecisionBits = 7;

  static size_t BucketOf(uint64_t nanoseconds) {
    const int shift =
        std::max(static_cast<int>(std::bit_width(nanoseconds)) - (kPrecisionBits + 1), 0);
    return (static_cast<size_t>(shift) << kPrecisionBits) + (nanoseconds >> shift);
  }
  static Duration MiddleOf(size_t bucket);

  std::vector<uint64_t> buckets_ = std::vector<uint64_t>(BucketOf(INT64_MAX) + 1);
  uint64_t count_ = 0;
};

// NaN if there are no values, which a Report then leaves out.
inline double Median(std::vector<double> values) {
  if (values.empty()) return std::nan("");
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace flit::apps
