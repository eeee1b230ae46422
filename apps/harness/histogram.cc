#include "flit/apps/harness/histogram.h"

namespace flit::apps {

void Histogram::Merge(const Histogram& other) {
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
}

Duration Histogram::Percentile(double fraction) const {
  if (count_ == 0) return {};
  const double exact_rank = std::clamp(fraction, 0.0, 1.0) * static_cast<double>(count_);
  const uint64_t rank =
      std::clamp<uint64_t>(static_cast<uint64_t>(std::ceil(exact_rank)), 1, count_);
  size_t bucket = 0;
  for (uint64_t seen = buckets_[0]; seen < rank; seen += buckets_[bucket]) ++bucket;
  return MiddleOf(bucket);
}

Duration Histogram::MiddleOf(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kPrecisionBits, 1) - 1;
  const uint64_t lowest = (bucket - (shift << kPrecisionBits)) << shift;
  return Duration(lowest + (uint64_t{1} << shift) / 2);
}

}  // namespace flit::apps
