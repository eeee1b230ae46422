// The part of ServerCalls that sends answers, and retains them until the client has them.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/server/server_calls.h"

namespace flit::internal {
namespace {

using wire::FrameType;

// A session that retains no more than this is served until the endpoint is at twice its limit.
constexpr size_t kModestRetention = 16 * 1024;
// A reply this small is never evicted. The window bounds how many there are.
constexpr size_t kAlwaysRetained = 1024;

constexpr uint32_t kPieceOverhead =
    sizeof(wire::ServerHeader) + wire::kFrameOverhead<wire::ReplyPiece>;

[[gnu::cold]] void RefuseOversizeReply(ServerCall& call, uint32_t limit) {
  call.failure = absl::ResourceExhaustedError(
      absl::StrCat("the handler's reply of ", call.reply.size(),
                   " bytes is past the session's max_message_bytes of ", limit));
  call.reply = {};
}

size_t CapacityOf(const SharedBuf& part) {
  const Block* block = BufferAccess::BlockOf(part);
  return block == nullptr ? 0 : block->capacity;
}

// Gives the memory that retaining `reply` keeps alive, which for a sliver of a buffer can be far
// more than its size. A small one is copied out. `request` is the request's own buffer, if any.
size_t Compact(Message& reply, const Block* request, BufferPool& pool) {
  if (reply.size() <= kAlwaysRetained) {
    MsgBuf copy = pool.Allocate(reply.size());
    CopyBytes(reply.prefix(), copy.data());
    CopyBytes(reply.body(), copy.data() + reply.prefix().size());
    reply = std::move(copy);
    return reply.size();
  }
  const auto kept_alive = [request](const SharedBuf& part) {
    const Block* block = BufferAccess::BlockOf(part);
    const bool ours = block != nullptr &&
                      (block == request || block->references.load(std::memory_order_relaxed) == 1);
    return ours ? block->capacity : part.size();
  };
  return kept_alive(reply.prefix()) + kept_alive(reply.body());
}

}  // namespace

void ServerCalls::Answer(ServerCall& call, Instant now) {
  const Block* request = BufferAccess::BlockOf(call.storage);
  Deactivate(call);
  if (call.reply.size() > max_message_) [[unlikely]] {
    RefuseOversizeReply(call, max_message_);
  }
  const bool cancelled = call.cancelled.load(std::memory_order_relaxed);
  if (call.stats != nullptr) [[unlikely]] {
    CountAnswer(*call.stats, cancelled ? absl::StatusCode::kCancelled : call.failure.code(),
                server_.endpoint.transport.Now() - call.started);
  }
  if (cancelled) [[unlikely]]
    return server_.calls.Delete(&call);
  call.phase = Phase::kAnswered;
  size_t bytes = CapacityOf(call.reply.prefix()) + CapacityOf(call.reply.body());
  if (bytes > kAlwaysRetained) [[unlikely]]
    bytes = Compact(call.reply, request, server_.endpoint.pool);
  call.retained_bytes = sizeof(call) + bytes;
  retained_bytes_ += call.retained_bytes;
  server_.retained_bytes += call.retained_bytes;
  server_.replies_wanted_at = now;
  if (bytes > kAlwaysRetained && !RetainLargeReply(call, now)) [[unlikely]]
    return;
  SendAnswer(call);
}

// Calls that were accepted before a limit was reached may overshoot it, but only so far. The reply
// that would go further is the one to be dropped, not another session's.
bool ServerCalls::RetainLargeReply(ServerCall& call, Instant now) {
  const EndpointOptions& options = server_.endpoint.options;
  EvictReplies(options.limits.retained_bytes, now - options.peer_timeout);
  if ((retained_bytes_ - call.retained_bytes) / 2 >= options.limits.retained_bytes_per_session ||
      (server_.retained_bytes - call.retained_bytes) / 2 >= options.limits.retained_bytes) {
    Conclude(call.ref, Verdict::kEvicted);
    return false;
  }
  MarkPulled(call, now);
  return true;
}

void ServerCalls::EvictReplies(size_t down_to, Instant pulled_before) {
  while (server_.retained_bytes > down_to) {
    const ServerCall* oldest = server_.large_replies.front();
    if (oldest == nullptr || oldest->last_pulled >= pulled_before) return;
    oldest->owner->Conclude(oldest->ref, Verdict::kEvicted);
  }
}

Verdict ServerCalls::JudgeRetention(Instant now) {
  const EndpointOptions& options = server_.endpoint.options;
  EvictReplies(options.limits.retained_bytes - 1, now - options.peer_timeout);
  // From twice the limit the reply would be dropped, so it is kinder not to run the call.
  const size_t counted = server_.retained_bytes / (retained_bytes_ > kModestRetention ? 1 : 2);
  return counted >= options.limits.retained_bytes ? Verdict::kEndpointRetainsTooMuch
                                                  : Verdict::kNone;
}

void ServerCalls::OnPull(const wire::Pull& pull, const Arrival& arrival) {
  const Slot* slot = Current(pull.call);
  if (slot == nullptr) return;
  ServerCall* call = slot->call;
  if (call == nullptr) return SendVerdict(pull.call, *slot);
  if (call->phase != Phase::kAnswered || uint64_t{pull.offset} + pull.length > call->reply.size()) {
    ++stats_.drops.malformed;
    return;
  }
  MarkPulled(*call, arrival.now);
  const uint32_t most = arrival.link.max_packet() - kPieceOverhead;
  const uint32_t end = pull.offset + pull.length;
  for (uint32_t offset = pull.offset; offset < end; offset += most) {
    if (!SendPiece(*call, {offset, std::min(offset + most, end)}, arrival.link)) break;
  }
}

void ServerCalls::MarkPulled(ServerCall& call, Instant now) {
  call.Unlink();
  call.last_pulled = now;
  server_.large_replies.PushBack(call);
}

// Sends again whatever was last sent about a call. For one that is running, the ack is the answer.
void ServerCalls::Repeat(wire::CallRef ref) {
  const Slot* slot = Current(ref);
  if (slot == nullptr) return;
  if (slot->call == nullptr) return SendVerdict(ref, *slot);
  ServerCall& call = *slot->call;
  if (call.phase == Phase::kAnswered) {
    ++stats_.retransmits;
    SendAnswer(call);
  } else if (call.phase == Phase::kArriving && call.transfer->reassembly.started()) {
    SendPermit(*call.transfer);
  } else if (call.has_manifest && call.bulks != nullptr) {
    orders().Repeat(*call.bulks);
  }
}

[[gnu::always_inline]] inline void ServerCalls::SendAnswer(ServerCall& call) {
  if (!call.failure.ok()) [[unlikely]]
    return SendFailure(call.ref, call.failure, 0);
  const uint32_t size = call.reply.size();
  const uint32_t frame = wire::kFrameOverhead<wire::CallRef> + size;
  if (size > call.reply_grant || sizeof(wire::ServerHeader) + frame > lead_->max_packet())
      [[unlikely]] {
    SendFirstPiece(call);
  } else if (TxPacket* packet = lead_->Room(frame)) [[likely]] {
    lead_->writer().AddPayloadFrame(*packet, FrameType::kReply, call.ref, call.reply, 0, size);
  }
}

void ServerCalls::SendFirstPiece(const ServerCall& call) {
  if (uses_rdma_ && call.reply.size() > rendezvous_bytes_) {
    SendPiece(call, {}, *lead_, wire::kByRdma);
  } else {
    const uint32_t room = lead_->max_packet() - kPieceOverhead;
    SendPiece(call, {0, std::min<uint32_t>(call.reply_grant, room)}, *lead_);
  }
}

bool ServerCalls::SendPiece(const ServerCall& call, Range range, ServerLink& link, uint8_t flags) {
  TxPacket* packet = link.Room(wire::kFrameOverhead<wire::ReplyPiece> + range.size());
  if (packet == nullptr) return false;
  const wire::ReplyPiece piece{call.ref, static_cast<uint32_t>(call.reply.size()), range.begin};
  link.writer().AddPayloadFrame(*packet, FrameType::kReplyPiece, piece, call.reply, range.begin,
                                range.size(), flags);
  return true;
}

void ServerCalls::SendFailure(wire::CallRef ref, const absl::Status& status, uint8_t flags) {
  const uint32_t room =
      lead_->max_packet() - sizeof(wire::ServerHeader) - wire::kFrameOverhead<wire::Failure>;
  const std::string text = FailureText(status, std::min(wire::kMaxFailureText, room));
  if (TxPacket* packet = lead_->Room(wire::kFrameOverhead<wire::Failure> + text.size())) {
    lead_->writer().AddFrame(*packet, FrameType::kFailure,
                             wire::Failure{ref, static_cast<uint32_t>(status.code())}, flags,
                             std::as_bytes(std::span(text.data(), text.size())));
  }
}

void ServerCalls::SendVerdict(wire::CallRef ref, const Slot& slot) {
  if (slot.verdict == Verdict::kNone) return;
  SendFailure(ref, Explain(slot.verdict, slot.method),
              slot.verdict == Verdict::kEvicted ? 0 : wire::kDidNotRun);
}

void ServerCalls::SendPermit(const InboundTransfer& transfer) {
  if (transfer.total <= wire::kEagerBytes && !transfer.dropped_pieces) return;
  if (TxPacket* packet = lead_->Room(wire::kFrameOverhead<wire::CallRef>)) {
    lead_->writer().AddFrame(*packet, FrameType::kPermit, transfer.call->ref,
                             transfer.dropped_pieces ? wire::kResendEager : 0);
  }
}

}  // namespace flit::internal
