// Calls that wait for a thread. It shares the thread's time equally among flows, and turns away
// calls that could not finish by their deadlines, so that all the work that is done is of use.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <utility>

#include "flit/rpc/server/service_time.h"
#include "flit/transport/time.h"

namespace flit::internal {

// What the queue knows of a call.
struct Demand {
  Duration cost() const { return std::max<Duration>(method->get(), std::chrono::microseconds(1)); }

  const void* session = nullptr;
  const ServiceTime* method = nullptr;
  Instant deadline = kNever;
};

// A flow is one session's calls of one method, in order. A session's cheap methods share a flow.
// A flow's next call is tagged with the time at which it would finish if the flow had a thread to
// itself, and the lowest tag runs first (Golestani's self-clocked fair queueing).
template <typename Job>
class FairQueue {
 public:
  struct Turn {
    Job job;
    bool is_too_late;  // Refuse it: it has waited, and can no longer finish in time.
  };

  explicit FairQueue(int threads) : threads_(threads) {}

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  // Whether a new call is likely to finish by its deadline. The first in the queue is always let
  // in, which also keeps the estimates of cost fresh.
  bool HasTimeFor(const Demand& demand, Instant now) const {
    if (empty() || demand.deadline == kNever) return true;
    return WorkAhead(demand) / threads_ + demand.cost() <= (demand.deadline - now) / 8 * 7;
  }

  void Push(const Demand& demand, Job job, Instant now) {
    const auto [flow, is_new] = flows_.try_emplace(KeyOf(demand));
    if (is_new && flow->first.second != nullptr) TakeFromSharedFlow(demand, flow->second);
    flow->second.entries.push_back({demand, now, std::move(job)});
    ++size_;
    if (is_new) Schedule(flow);
  }

  Turn Pop(Instant now) {
    present_tag_ = turns_.begin()->first;
    const auto flow = flows_.find(turns_.begin()->second);
    Entry entry = std::move(flow->second.entries.front());
    flow->second.entries.pop_front();
    --size_;
    if (!DropIfEmpty(flow)) {
      turns_.erase(turns_.begin());
      Schedule(flow);
    }
    // The client's clock started earlier than ours, and the reply has yet to travel.
    const Duration waited = now - entry.queued_at;
    const Duration needed = entry.demand.cost() / 4 * 5 + waited / 16;
    return {std::move(entry.job), waited > kNoticeableWait && needed > entry.demand.deadline - now};
  }

  template <typename Predicate>
  void EraseIf(Predicate is_doomed) {
    for (auto next = flows_.begin(); next != flows_.end();) {
      size_ -=
          next->second.entries.remove_if([&](const Entry& entry) { return is_doomed(entry.job); });
      DropIfEmpty(next++);
    }
  }

 private:
  using Key = std::pair<const void*, const ServiceTime*>;  // The shared flow has no method.
  using Turns = std::multimap<Duration, Key>;

  static constexpr Duration kCheap = std::chrono::microseconds(50);
  static constexpr Duration kNoticeableWait = std::chrono::milliseconds(1);
  static constexpr int64_t kMostFlowsSampled = 32;

  struct Entry {
    Demand demand;
    Instant queued_at;
    Job job;
  };

  struct Flow {
    Duration Work() const {
      return entries.front().demand.cost() * static_cast<int64_t>(entries.size());
    }

    std::list<Entry> entries;
    typename Turns::iterator turn;
  };
  using Flows = std::map<Key, Flow>;

  Key KeyOf(const Demand& demand) const {
    const Key own = {demand.session, demand.method};
    return demand.cost() >= kCheap || flows_.contains(own) ? own : Key(demand.session, nullptr);
  }

  // A method that has turned out to be costly takes its earlier calls along, to keep their order.
  void TakeFromSharedFlow(const Demand& demand, Flow& own) {
    const auto shared = flows_.find({demand.session, nullptr});
    if (shared == flows_.end()) return;
    std::list<Entry>& entries = shared->second.entries;
    for (auto next = entries.begin(); next != entries.end();) {
      const auto entry = next++;
      if (entry->demand.method == demand.method)
        own.entries.splice(own.entries.end(), entries, entry);
    }
    DropIfEmpty(shared);
  }

  void Schedule(typename Flows::iterator flow) {
    flow->second.turn =
        turns_.emplace(present_tag_ + flow->second.entries.front().demand.cost(), flow->first);
  }

  bool DropIfEmpty(typename Flows::iterator flow) {
    if (!flow->second.entries.empty()) return false;
    turns_.erase(flow->second.turn);
    flows_.erase(flow);
    return true;
  }

  // The work that would run before a new call. Of many flows, a sample is enough.
  Duration WorkAhead(const Demand& demand) const {
    const auto own = flows_.find(KeyOf(demand));
    const Duration most = (own == flows_.end() ? Duration() : own->second.Work()) + demand.cost();
    Duration work{};
    int64_t sampled = 0;
    for (auto flow = flows_.begin(); flow != flows_.end() && sampled < kMostFlowsSampled;
         ++flow, ++sampled)
      work += std::min(flow->second.Work(), most);
    return work / std::max<int64_t>(sampled, 1) * static_cast<int64_t>(flows_.size());
  }

  const int threads_;
  Flows flows_;
  Turns turns_;  // Each flow, by the tag of its next call.
  Duration present_tag_{};
  size_t size_ = 0;
};

}  // namespace flit::internal
