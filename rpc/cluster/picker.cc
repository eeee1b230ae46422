#include "flit/rpc/cluster/picker.h"

#include <utility>

namespace flit::internal {
namespace {

constexpr int kBucketBits = 16;
constexpr uint32_t kUnknownOwner = UINT32_MAX;

uint32_t BucketOf(uint64_t key) { return Mix(key) >> (64 - kBucketBits); }

}  // namespace

void Picker::SetThreads(std::vector<ReplicaThread*> threads) {
  if (threads == threads_) return;
  threads_ = std::move(threads);
  count_ = threads_.size();
  // Clients start at different threads, so that they do not all load the same one.
  if (count_ != 0) turn_ = (Draw() >> 32) % count_;
  owners_.clear();
}

ReplicaThread& Picker::ForKey(uint64_t key) {
  if (owners_.empty()) owners_.assign(size_t{1} << kBucketBits, kUnknownOwner);
  uint32_t& owner = owners_[BucketOf(key)];
  if (owner == kUnknownOwner) owner = OwnerOf(BucketOf(key), /*tried=*/0);
  return *threads_[owner];
}

// Rendezvous hashing: each replica, and then each of its threads, draws a lot for the bucket. So
// when one comes or goes, only its own keys move.
uint32_t Picker::OwnerOf(uint32_t bucket, uint64_t tried) const {
  uint32_t owner = count_;
  std::pair<uint64_t, uint64_t> best;
  for (uint32_t index = 0; index < count_; ++index) {
    const ReplicaThread& thread = *threads_[index];
    if ((tried & thread.replica->bit) != 0) continue;
    const uint64_t lot = Mix(thread.replica->hash + Mix(bucket));
    const std::pair lots(lot, Mix(lot + thread.number));
    if (owner != count_ && lots <= best) continue;
    owner = index;
    best = lots;
  }
  return owner;
}

ReplicaThread* Picker::Untried(const Routing& routing) {
  const uint32_t bucket = BucketOf(routing.has_key ? routing.hash_key : Draw());
  const uint32_t owner = OwnerOf(bucket, routing.tried);
  return owner == count_ ? nullptr : threads_[owner];
}

}  // namespace flit::internal
