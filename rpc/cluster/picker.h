// Chooses a thread for each call, among those that take calls.
#pragma once

#include <cstdint>
#include <vector>

#include "flit/rpc/cluster/replica_thread.h"

namespace flit::internal {

class Picker {
 public:
  Picker(Balancing balancing, uint64_t seed) : balancing_(balancing), random_(seed), turn_(seed) {}

  void SetThreads(std::vector<ReplicaThread*> threads);
  const std::vector<ReplicaThread*>& threads() const { return threads_; }
  bool empty() const { return count_ == 0; }

  // These two require a thread.
  [[gnu::always_inline]] ReplicaThread& Next() {
    if (count_ == 1) return *threads_[0];
    if (balancing_ == Balancing::kRoundRobin) {
      if (++turn_ >= count_) turn_ = 0;
      return *threads_[turn_];
    }
    const uint64_t bits = Draw();
    const uint32_t first = (bits >> 32) * count_ >> 32;
    const uint32_t second = (bits >> 16 & 0xFFFF) * (count_ - 1) >> 16;
    ReplicaThread& one = *threads_[first];
    ReplicaThread& other = *threads_[second + (second >= first ? 1 : 0)];
    return other.inner->load() < one.inner->load() ? other : one;
  }
  ReplicaThread& ForKey(uint64_t key);

  // For a retry or a hedge: a thread of a replica that has not been tried, or null if all have.
  ReplicaThread* Untried(const Routing& routing);

  // A linear congruential generator, whose upper bits are good enough for spreading load.
  uint64_t Draw() { return random_ = random_ * 0x5851'F42D'4C95'7F2D + 0x1405'7B7E'F767'814F; }

 private:
  // The index of the bucket's thread among the untried; count_ if there is none.
  uint32_t OwnerOf(uint32_t bucket, uint64_t tried) const;

  std::vector<ReplicaThread*> threads_;
  uint32_t count_ = 0;
  const Balancing balancing_;
  uint64_t random_;
  uint32_t turn_;
  std::vector<uint32_t> owners_;  // For each bucket of keys, once it has been worked out.
};

}  // namespace flit::internal
