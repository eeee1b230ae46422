#include "flit/rpc/link/resequencer.h"

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

constexpr Duration kEpoch = std::chrono::milliseconds(500);
// Past these, missing packets are given up at once.
constexpr size_t kMostKeptBytes = 32 << 20;
constexpr size_t kMostKeptOfOneLink = 4096;
constexpr size_t kBytesToKeepOne = 192;
constexpr size_t kMostSkips = 256;
constexpr size_t kMostStreams = 16'384;

}  // namespace

// Waiting would not have helped a packet that was later than the longest wait.
void Resequencer::Stream::NoteLateness(Duration seen) {
  if (seen <= longest_wait) lateness = std::max({lateness, seen, longest_wait / 32});
}

Duration Resequencer::Stream::patience() const {
  return std::min(2 * std::max(lateness, former_lateness), longest_wait);
}

Resequencer::Decision Resequencer::Admit(const wire::Header& header, uint64_t largest,
                                         Duration longest_wait, const RxPacket& received,
                                         const BurstTime& time) {
  const uint64_t number = wire::SequenceOf(header.number);
  const auto found = streams_.find(KeyOf(header));
  if (found == streams_.end()) {
    if (number < largest && longest_wait != Duration::zero() && streams_.size() < kMostStreams)
      Watch(KeyOf(header), longest_wait, time.now);
    return {};
  }
  Stream& stream = found->second;
  if (delivering_) return {.has_waiting = !stream.early.empty(), .patience = stream.patience()};
  stream.longest_wait = longest_wait;
  stream.next = largest + 1;
  if (number > stream.next) {
    Keep(stream, number, received, time);
    return {.kept = true, .has_waiting = true, .patience = stream.patience()};
  }
  if (number == stream.next) {
    ++stream.next;
    if (!stream.arrivals.empty()) stream.NoteLateness(time.now - stream.arrivals.front().second);
  } else {
    const auto skip = std::ranges::lower_bound(stream.skips, number, {}, &Skip::last);
    if (skip != stream.skips.end() && skip->first <= number)
      stream.NoteLateness(time.now - skip->since);
  }
  return {.has_waiting = !stream.early.empty(), .patience = stream.patience()};
}

void Resequencer::Watch(const Key& key, Duration longest_wait, Instant now) {
  Stream& stream = streams_.try_emplace(key, *this, key).first->second;
  stream.longest_wait = longest_wait;
  // Nothing recorded how late the first packet was, so this is a guess.
  stream.former_lateness = longest_wait / 8;
  stream.epoch_end = now + kEpoch;
  timers_.WakeBy(stream, stream.epoch_end);
}

void Resequencer::Keep(Stream& stream, uint64_t number, const RxPacket& received,
                       const BurstTime& time) {
  if (stream.early.contains(number)) {
    ++stats_.drops.duplicate;
    return;
  }
  stream.early.emplace(
      number,
      Early{{received.bytes.begin(), received.bytes.end()}, received.from, received.marked, time});
  stream.arrivals.emplace_back(number, time.now);
  kept_bytes_ += received.bytes.size() + kBytesToKeepOne;
  ++stats_.packets_reordered;
}

void Resequencer::Release(const wire::Header& header, Instant now) {
  if (delivering_) return;
  Stream& stream = streams_.at(KeyOf(header));
  const bool is_full = kept_bytes_ > kMostKeptBytes || stream.early.size() > kMostKeptOfOneLink;
  DeliverThrough(stream, is_full ? UINT64_MAX : 0, now);
}

void Resequencer::DeliverThrough(Stream& stream, uint64_t through, Instant now) {
  delivering_ = true;
  while (!stream.early.empty() && stream.early.begin()->first <= std::max(stream.next, through)) {
    const auto first = stream.early.extract(stream.early.begin());
    const Early& early = first.mapped();
    if (first.key() > stream.next) {
      if (stream.skips.size() == kMostSkips) stream.skips.pop_front();
      stream.skips.push_back({stream.next, first.key() - 1, stream.arrivals.front().second});
    }
    stream.next = first.key() + 1;
    while (!stream.arrivals.empty() && stream.arrivals.front().first < stream.next)
      stream.arrivals.pop_front();
    kept_bytes_ -= early.bytes.size() + kBytesToKeepOne;
    // The wait counts as time in this host, so that it is not taken for a queue in the network.
    deliver_({.bytes = early.bytes, .from = early.from, .marked = early.marked},
             {now, early.time.earliest, early.time.rail});
  }
  delivering_ = false;
  if (!stream.arrivals.empty())
    timers_.WakeBy(stream, stream.arrivals.front().second + stream.patience());
}

void Resequencer::OnTimer(Stream& stream, Instant now) {
  if (now >= stream.epoch_end) {
    stream.former_lateness = std::exchange(stream.lateness, {});
    stream.epoch_end = now + kEpoch;
  }
  const bool is_over = stream.patience() == Duration::zero();
  uint64_t through = is_over ? UINT64_MAX : 0;
  for (const auto& [number, arrived] : stream.arrivals) {
    if (arrived + stream.patience() > now) break;
    through = std::max(through, number);
  }
  DeliverThrough(stream, through, now);
  if (!is_over) return timers_.WakeBy(stream, stream.epoch_end);
  timers_.Disarm(stream);
  streams_.erase(Key(stream.key));
}

}  // namespace flit::internal
