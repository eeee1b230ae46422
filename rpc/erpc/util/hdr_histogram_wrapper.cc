#include "util/hdr_histogram_wrapper.h"

#include <cmath>
#include <numeric>

namespace {

constexpr double kLeast = 0.01;
constexpr double kMost = 1e8;
constexpr double kBucketsPerDoubling = 128;

}  // namespace

void LatencyUsHdrHistogram::insert(double microseconds) {
  const double bounded = std::fmin(std::fmax(microseconds, kLeast), kMost);
  const auto bucket = static_cast<size_t>(std::log2(bounded / kLeast) * kBucketsPerDoubling);
  if (bucket >= counts_.size()) counts_.resize(bucket + 1);
  ++counts_[bucket];
}

double LatencyUsHdrHistogram::percentile(double percent) const {
  const auto total = static_cast<double>(std::reduce(counts_.begin(), counts_.end()));
  double rank = std::fmax(std::fmin(percent, 100) / 100 * total, 1);
  for (size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    rank -= static_cast<double>(counts_[bucket]);
    if (rank <= 0) return kLeast * std::exp2(static_cast<double>(bucket) / kBucketsPerDoubling);
  }
  return 0;
}
