#include "flit/rpc/streams/server_carrier.h"

#include <algorithm>
#include <array>
#include <utility>

namespace flit::internal {
namespace {

constexpr size_t kMostPushes = 4;
constexpr Duration kPushPatience = std::chrono::milliseconds(2);
constexpr Duration kLongestPushPatience = std::chrono::milliseconds(500);
// A push is not paced, so it stays about as small as a reply that needs no pull.
constexpr size_t kLargestPush = 2048;
constexpr uint32_t kPushOverhead = sizeof(wire::ServerHeader) + sizeof(wire::FrameHeader);

// Only such a device has polls that cost too much to spin on.
bool NeedsSystemCall(const ServerLink& link) {
  const TransportProperties& device = link.rail().properties;
  return device.receives_per_spin == 1 && !device.virtual_time &&
         !link.rail().IsNear(link.terms().route);
}

}  // namespace

ServerCarrier::ServerCarrier(Hub& hub, Owner& owner, uint64_t id, const ServerCalls& first_session)
    : Carrier(hub, id, first_session.max_message()),
      owner_(owner),
      alarm_(hub.timers(), [this](Instant now) { OnAlarm(now); }) {}

void ServerCarrier::SetSession(ServerCalls* session) {
  session_ = session;
  if (session != nullptr) peer_ = std::make_shared<Peer>(session->peer());
  session_due_ =
      session != nullptr ? kNever : hub_.core().latest_poll() + hub_.core().options().session_lease;
  alarm_.RingBy(std::min(session_due_, reminder_due_));
}

bool ServerCarrier::OnClientRecord(const wire::RecordHead& record, StreamEnd* stream) {
  if (record.type == wire::RecordType::kGotPush) {
    std::erase_if(pushes_, [&](const Push& push) { return push.head.push == record.size; });
  } else if (record.type != wire::RecordType::kAttach) {
    return false;
  } else if (stream != nullptr) {
    stream->Attach();
  } else {
    Say(wire::ResetOf(record.stream, absl::StatusCode::kAborted));
  }
  return true;
}

uint32_t ServerCarrier::AnnounceMore(uint32_t also) {
  const uint32_t flags =
      also | (has_small() ? wire::kMoreSmall : 0) | (has_large() ? wire::kMoreLarge : 0);
  announced_ |= flags;
  return flags;
}

bool ServerCarrier::has_unannounced() const {
  return (has_small() && (announced_ & wire::kMoreSmall) == 0) ||
         (has_large() && (announced_ & wire::kMoreLarge) == 0);
}

Message ServerCarrier::Answer(bool is_large_lane) {
  hub_.QueueCarrier(*this);
  announced_ &= ~(is_large_lane ? wire::kMoreLarge : wire::kMoreSmall);
  if (is_large_lane && has_large()) {
    Message batch = PackLarge({.carrier = id_});
    // A writer that was waiting for this room is about to write more.
    const wire::BatchHead head = {
        .carrier = id_, .flags = AnnounceMore(hub_.has_queued_streams() ? wire::kMoreLarge : 0)};
    wire::Store(BufferAccess::BytesOf(batch.prefix()).data(), head);
    return batch;
  }
  BatchWriter batch(max_message_);
  uint32_t more = 0;
  if (!is_large_lane) {
    const Instant now = hub_.core().latest_poll();
    for (; !pushes_.empty() && pushes_.front().due <= now; pushes_.pop_front()) {
      const Push& overdue = pushes_.front();
      if (overdue.records.size() > batch.room()) break;
      batch.AddRecords(std::as_bytes(std::span(overdue.records)));
      more |= overdue.head.flags;
    }
    const size_t streams_before = stream_count();
    if (PackSmall(batch) && hub_.has_queued_streams() && stream_count() == streams_before)
      more |= wire::kMoreSmall;
  }
  return batch.Finish({.carrier = id_, .flags = AnnounceMore(more)}, hub_.pool());
}

void ServerCarrier::Run(StreamLock& /*lock*/) {
  if (is_closed_) {
    StopTimers();
    return alarm_.Stop();
  }
  if (pushes_.empty()) reminder_due_ = kNever;
  while (session_ != nullptr && pushes_.size() < kMostPushes && has_unannounced()) {
    BatchWriter batch(largest_push());
    if ((announced_ & wire::kMoreSmall) == 0) PackSmall(batch);
    const wire::BatchHead head = {.carrier = id_, .push = NumberPush(), .flags = AnnounceMore()};
    SendPush(head, batch.records());
    KeepUntilAcknowledged(head, std::move(batch).TakeRecords());
  }
  if (stream_count() == 0 && pushes_.empty() && !has_small()) Close(absl::OkStatus());
}

// The message leaves before any other work is done for it. Whatever is written next finds this
// carrier queued, and so is batched.
bool ServerCarrier::SendAtOnce(StreamEnd& stream, std::span<const std::byte> front,
                               std::span<const std::byte> back) {
  if (!hub_.OnEndpointThread() || session_ == nullptr || !pushes_.empty() || announced_ != 0)
    return false;
  ServerLink& link = session_->answers().lead();
  const auto size = static_cast<uint32_t>(front.size() + back.size());
  const size_t record_bytes = sizeof(wire::RecordHead) + size;
  if (NeedsSystemCall(link) || sizeof(wire::BatchHead) + record_bytes > largest_push()) {
    return false;
  }
  const std::optional<uint64_t> offset = stream.outflow().Bypass(size);
  if (!offset) return false;

  std::array<std::byte, kLargestPush> record;
  std::byte* const payload = record.data() + sizeof(wire::RecordHead);
  wire::Store(record.data(), wire::RecordHead{.type = wire::RecordType::kMessage,
                                              .size = size,
                                              .stream = stream.id(),
                                              .offset = *offset});
  CopyBytes(front, payload);
  CopyBytes(back, payload + front.size());
  const wire::BatchHead head = {.carrier = id_, .push = NumberPush()};
  SendPush(head, std::span(record).first(record_bytes));
  link.writer().Flush();

  KeepUntilAcknowledged(head, {reinterpret_cast<const char*>(record.data()), record_bytes});
  hub_.QueueCarrier(*this);
  return true;
}

size_t ServerCarrier::largest_push() const {
  const size_t room = session_->answers().lead().max_packet() - kPushOverhead;
  return std::min({room, kLargestPush, max_message_});
}

void ServerCarrier::KeepUntilAcknowledged(const wire::BatchHead& head, std::string records) {
  const Instant due = hub_.core().Now() + kPushPatience;
  pushes_.push_back({head, std::move(records), due});
  if (reminder_due_ != kNever) return;
  reminder_wait_ = kPushPatience;
  alarm_.RingBy(reminder_due_ = due);
}

void ServerCarrier::SendPush(const wire::BatchHead& head, std::span<const std::byte> records) {
  ServerLink& link = session_->answers().lead();
  if (TxPacket* packet = link.Room(wire::kFrameOverhead<wire::BatchHead> + records.size()))
    link.writer().AddFrame(*packet, wire::FrameType::kStreamPush, head, 0, records);
}

void ServerCarrier::OnAlarm(Instant now) {
  const StreamLock lock = hub_.Lock();
  if (is_closed_) return;
  if (now >= session_due_) return Close(absl::UnavailableError("the client's session has ended"));
  if (now >= reminder_due_ && session_ != nullptr && !pushes_.empty()) {
    if (pushes_.front().due > now) {
      reminder_wait_ = kPushPatience;
      reminder_due_ = pushes_.front().due;
    } else {
      SendPush({.carrier = id_, .flags = wire::kMoreSmall}, {});
      ++hub_.core().server_context().stats.retransmits;
      reminder_wait_ = std::min(2 * reminder_wait_, kLongestPushPatience);
      reminder_due_ = now + reminder_wait_;
    }
  }
  if (pushes_.empty()) reminder_due_ = kNever;
  alarm_.RingBy(session_ == nullptr ? session_due_ : reminder_due_);
}

void ServerCarrier::Close(const absl::Status& error) {
  if (std::exchange(is_closed_, true)) return;
  // The queue keeps this alive, and its run stops the timers.
  hub_.QueueCarrier(*this);
  BreakAll(error, /*tell_peer=*/false);
  owner_.Forget(*this);
}

}  // namespace flit::internal
