// Implements eRPC's latency histogram.
#include "util/latency.h"

#include <numeric>

namespace erpc {

size_t Latency::LeastOf(size_t bucket) {
  if (bucket < kBucketsPerDoubling) return bucket;
  return (kBucketsPerDoubling + bucket % kBucketsPerDoubling) << (bucket / kBucketsPerDoubling - 1);
}

Latency& Latency::operator+=(const Latency& other) {
  for (size_t i = 0; i < kBuckets; ++i) counts_[i] += other.counts_[i];
  return *this;
}

size_t Latency::count() const { return std::accumulate(counts_.begin(), counts_.end(), size_t{0}); }

size_t Latency::sum() const {
  size_t total = 0;
  for (size_t i = 0; i < kBuckets; ++i) total += counts_[i] * LeastOf(i);
  return total;
}

double Latency::avg() const {
  return static_cast<double>(sum()) / static_cast<double>(std::max<size_t>(count(), 1));
}

size_t Latency::perc(double fraction) const {
  const double rank = fraction * static_cast<double>(count());
  size_t seen = 0;
  size_t value = 0;
  for (size_t i = 0; i < kBuckets; ++i) {
    if (counts_[i] == 0) continue;
    value = LeastOf(i);
    seen += counts_[i];
    if (static_cast<double>(seen) > rank) break;
  }
  return value;
}

void Latency::print(FILE* file) const {
  for (size_t i = 0; i < kBuckets; ++i) {
    if (counts_[i] != 0) fprintf(file, "%zu %zu\n", LeastOf(i), counts_[i]);
  }
}

}  // namespace erpc
