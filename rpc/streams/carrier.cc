#include "flit/rpc/streams/carrier.h"

#include <algorithm>
#include <vector>

namespace flit::internal {
namespace {

constexpr Duration kSurplusInterval = std::chrono::milliseconds(500);

}  // namespace

Carrier::Carrier(Hub& hub, uint64_t id, size_t max_message)
    : hub_(hub),
      id_(id),
      max_message_(max_message),
      forfeit_alarm_(hub.timers(), [this](Instant now) { ReviewSurplus(now); }) {}

void Carrier::Add(const std::shared_ptr<StreamEnd>& stream) {
  streams_.emplace(stream->id(), stream);
  stream->SetPath(*this, max_message_);
}

void Carrier::Remove(StreamEnd& stream) {
  stream.Unlink();
  with_surplus_.erase(stream.id());
  streams_.erase(stream.id());
  if (streams_.empty()) hub_.QueueCarrier(*this);
}

void Carrier::Say(const wire::RecordHead& record) {
  said_.push_back(record);
  hub_.QueueCarrier(*this);
}

void Carrier::Review(StreamEnd& stream) {
  const Outflow::Next next =
      stream.is_attached() ? stream.outflow().next() : Outflow::Next::kNothing;
  const bool is_large = next == Outflow::Next::kLarge;
  if (stream.linked() && next != Outflow::Next::kNothing && stream.is_in_large_lane == is_large)
    return;
  stream.Unlink();
  if (next == Outflow::Next::kNothing) return;
  stream.is_in_large_lane = is_large;
  (is_large ? large_ : small_).PushBack(stream);
  hub_.QueueCarrier(*this);
}

bool Carrier::Unpack(std::span<const std::byte> records, const SharedBuf& batch) {
  // A peer that asks for answers and never takes them must not fill the memory.
  const size_t most_said = 4 * size_t{hub_.core().options().limits.max_streams} + 65'536;
  while (!records.empty()) {
    const std::optional<wire::Record> record = wire::TakeRecord(records);
    if (!record || said_.size() > most_said) return false;
    const wire::RecordHead& head = record->head;
    const auto found = streams_.find(head.stream);
    // A record for a stream that has ended here is stale, and no fault.
    const std::shared_ptr<StreamEnd> stream = found == streams_.end() ? nullptr : found->second;
    if (head.type >= wire::RecordType::kAttach) {
      if (!OnClientRecord(head, stream.get())) return false;
    } else if (stream != nullptr && !stream->OnRecord(*record, batch)) {
      return false;
    }
    if (head.type == wire::RecordType::kWindow && stream != nullptr &&
        stream->outflow().has_surplus() && with_surplus_.insert(head.stream).second) {
      forfeit_alarm_.RingBy(hub_.core().latest_poll() + kSurplusInterval);
    }
  }
  return true;
}

void Carrier::ReviewSurplus(Instant now) {
  const StreamLock lock = hub_.Lock();
  std::erase_if(with_surplus_, [&](uint64_t id) {
    StreamEnd& stream = *streams_.at(id);
    stream.outflow().ForfeitIfUnneeded();
    Review(stream);
    return !stream.outflow().has_surplus() || stream.outflow().has_sent_end();
  });
  if (!with_surplus_.empty()) forfeit_alarm_.RingBy(now + kSurplusInterval);
}

void Carrier::PackAlone(StreamEnd& stream, BatchWriter& batch) {
  while (stream.outflow().next() == Outflow::Next::kSmall &&
         stream.outflow().PackSmall(stream.id(), batch)) {
  }
  stream.OnSent();
}

bool Carrier::PackSmall(BatchWriter& batch) {
  for (; !said_.empty() && batch.Fits(0); said_.pop_front()) batch.Add(said_.front());
  bool has_packed = false;
  while (StreamEnd* stream = small_.front()) {
    if (!stream->outflow().PackSmall(stream->id(), batch)) break;
    has_packed = true;
    stream->Leave();
    stream->OnSent();
  }
  return has_packed;
}

Message Carrier::PackLarge(const wire::BatchHead& head) {
  StreamEnd& stream = *large_.PopFront();
  Message batch = stream.outflow().PackLarge(stream.id(), head, hub_.pool());
  stream.OnSent();
  return batch;
}

StreamEnd* Carrier::Find(uint64_t stream) const {
  const auto found = streams_.find(stream);
  return found == streams_.end() ? nullptr : found->second.get();
}

void Carrier::BreakAll(const absl::Status& error, bool tell_peer) {
  std::vector<std::shared_ptr<StreamEnd>> all;
  all.reserve(streams_.size());
  for (const auto& [id, stream] : streams_) all.push_back(stream);
  // A simulation needs the same order in every run.
  std::ranges::sort(all, {}, &StreamEnd::id);
  for (const std::shared_ptr<StreamEnd>& stream : all) stream->Break(error, tell_peer);
}

}  // namespace flit::internal
