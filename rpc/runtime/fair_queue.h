// Calls that wait for a thread. It shares the thread's time equally among flows, and turns away
// calls that could not finish by their deadlines, so that all the work that is done is of use.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "flit/transport/time.h"

namespace flit::internal {

// What the queue knows of a call.
struct Demand {
  const void* session = nullptr;
  const void* method = nullptr;
  Duration cost{};  // The time that its handler is expected to take.
  Instant deadline = kNever;
};

// A flow is one session's calls of one method, in order. A session's cheap methods share a flow.
// Each call is tagged with the time at which it would finish if its flow had a thread to itself,
// and the lowest tag runs first (Golestani's self-clocked fair queueing).
template <typename Job>
class FairQueue {
 public:
  struct Turn {
    Job job;
    bool is_too_late;  // Refuse it: it has waited, and can no longer finish in time.
  };

  explicit FairQueue(int threads) : threads_(threads) {}

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }

  // Whether a new call is likely to finish by its deadline. One that need not wait always is, which
  // also keeps the estimates of cost fresh.
  bool HasTimeFor(const Demand& demand, Instant now) const {
    if (empty() || demand.deadline == kNever) return true;
    const Duration may_wait = (demand.deadline - now) / 8 * 7 - demand.cost;
    return total_cost_ / threads_ <= may_wait || WorkAhead(TagFor(demand)) / threads_ <= may_wait;
  }

  void Push(const Demand& demand, Job job, Instant now) {
    const Duration tag = TagFor(demand);
    Flow& flow = flows_[KeyOf(demand)];
    flow.last_tag = tag;
    ++flow.calls;
    total_cost_ += demand.cost;
    entries_.emplace_hint(entries_.end(), tag, Entry{demand, now, std::move(job)});
  }

  Turn Pop(Instant now) {
    auto first = entries_.extract(entries_.begin());
    Entry& entry = first.mapped();
    Forget(entry.demand);
    present_tag_ = empty() ? Duration::zero() : first.key();
    // The client's clock started earlier than ours, and the reply has yet to travel.
    const Duration waited = now - entry.queued_at;
    const Duration needed = entry.demand.cost / 4 * 5 + waited / 16;
    return {std::move(entry.job), waited > kNoticeableWait && needed > entry.demand.deadline - now};
  }

  template <typename Predicate>
  void EraseIf(Predicate is_doomed) {
    std::erase_if(entries_, [&](const auto& tagged) {
      if (!is_doomed(tagged.second.job)) return false;
      Forget(tagged.second.demand);
      return true;
    });
  }

 private:
  using Key = std::pair<const void*, const void*>;

  static constexpr Duration kCheap = std::chrono::microseconds(50);
  static constexpr Duration kNoticeableWait = std::chrono::milliseconds(1);
  static constexpr Duration kLeastCost = std::chrono::microseconds(1);
  static constexpr int64_t kMostFlowsSampled = 64;

  struct Entry {
    Demand demand;
    Instant queued_at;
    Job job;
  };

  struct Flow {
    Duration last_tag{};
    uint32_t calls = 0;
  };

  static Key KeyOf(const Demand& demand) {
    return {demand.session, demand.cost < kCheap ? nullptr : demand.method};
  }

  Duration TagFor(const Demand& demand) const {
    const auto flow = flows_.find(KeyOf(demand));
    return (flow == flows_.end() ? present_tag_ : flow->second.last_tag) +
           std::max(demand.cost, kLeastCost);
  }

  // The work that would run before a call with this tag. Of many flows, a sample is enough.
  Duration WorkAhead(Duration tag) const {
    Duration work{};
    int64_t sampled = 0;
    for (auto flow = flows_.begin(); flow != flows_.end() && sampled < kMostFlowsSampled;
         ++flow, ++sampled)
      work += std::min(flow->second.last_tag, tag) - present_tag_;
    return work / sampled * static_cast<int64_t>(flows_.size());
  }

  void Forget(const Demand& demand) {
    total_cost_ -= demand.cost;
    const auto flow = flows_.find(KeyOf(demand));
    if (--flow->second.calls == 0) flows_.erase(flow);
  }

  const int threads_;
  std::multimap<Duration, Entry> entries_;  // By tag.
  absl::flat_hash_map<Key, Flow> flows_;
  Duration present_tag_{};
  Duration total_cost_{};
};

}  // namespace flit::internal
