// A histogram. Samples below 256 are exact, larger ones are rounded down by under 1%, and any past
// a million or so count as that. Every statistic of an empty one is 0.
#pragma once

#include <inttypes.h>

#include <algorithm>
#include <array>

#include "erpc/basics.h"

namespace erpc {

class Latency {
 public:
  void reset() { counts_.fill(0); }
  void update(size_t us) { ++counts_[BucketOf(us)]; }
  Latency& operator+=(const Latency& other);

  size_t count() const;
  size_t sum() const;
  double avg() const;
  // `fraction` runs from 0 to 1.
  size_t perc(double fraction) const;
  size_t latency_min() const { return perc(0); }
  size_t latency_max() const { return perc(1); }
  size_t min() const { return latency_min(); }
  size_t max() const { return latency_max(); }

  // A line with the value and its count, for each that has occurred.
  void print(FILE* file) const;

 private:
  static constexpr size_t kBucketsPerDoubling = 128;
  static constexpr size_t kBuckets = 14 * kBucketsPerDoubling;

  static size_t BucketOf(size_t sample) {
    size_t bucket = 0;
    for (; sample >= 2 * kBucketsPerDoubling; sample /= 2) bucket += kBucketsPerDoubling;
    return std::min(bucket + sample, kBuckets - 1);
  }
  static size_t LeastOf(size_t bucket);

  std::array<size_t, kBuckets> counts_ = {{}};
};

}  // namespace erpc
