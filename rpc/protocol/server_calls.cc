#include "flit/rpc/protocol/server_calls.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

using Phase = ServerCall::Phase;
using wire::FrameType;

// A session that retains no more than this is served until the endpoint is at twice its limit.
constexpr size_t kModestRetention = 16 * 1024;
// A reply this small is never evicted. The window bounds how many there are.
constexpr size_t kAlwaysRetained = 1024;
// An idle session keeps a table this small, so that occasional calls allocate nothing.
constexpr size_t kIdleSlots = 8;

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

void ServerCalls::OnFrames(const wire::Packet& packet, const Arrival& arrival) {
  uint64_t settled = 0;
  bool path_probe = false;
  for (const wire::Frame frame : packet) {
    if (frame.type == FrameType::kCall) [[likely]] {
      OnCall(frame, arrival);
      continue;
    }
    switch (frame.type) {
      case FrameType::kCallPiece:
        OnCallPiece(frame, arrival);
        break;
      case FrameType::kPull:
        OnPull(frame.fields<wire::Pull>(), arrival);
        break;
      case FrameType::kProbe:
        Repeat(frame.fields<wire::CallRef>());
        break;
      case FrameType::kDone:
        OnDone(frame.fields<wire::CallRef>());
        break;
      case FrameType::kSettled:
        settled = frame.fields<uint64_t>();
        break;
      case FrameType::kOrderPiece:
      case FrameType::kOrderPull:
      case FrameType::kMoved:
      case FrameType::kBorrow:
        OnPartFrame(frame, arrival);
        break;
      case FrameType::kPathProbe:
        path_probe = true;
        break;
      default:
        break;
    }
  }
  // Both are costly, so a packet gets each at most once however often it asks.
  if (settled > floor_) OnSettled(settled, Lender::Ending::kAgreed);
  if (path_probe) arrival.link.EchoPathProbe(packet.size());
}

// The slot of `ref`; null if the reference is invalid, or to a call that the client is done with.
[[gnu::always_inline]] inline ServerCalls::Slot* ServerCalls::Reach(wire::CallRef ref) {
  if (ref.number() < floor_) [[unlikely]]
    return nullptr;
  if (ref.slot() >= slots_.size()) [[unlikely]] {
    if (ref.slot() >= window_) {
      ++stats_.drops.malformed;
      return nullptr;
    }
    slots_.resize(ref.slot() + 1);
  }
  Slot& slot = slots_[ref.slot()];
  return ref.number() >= slot.number ? &slot : nullptr;
}

ServerCalls::Slot* ServerCalls::Current(wire::CallRef ref) {
  if (ref.slot() >= slots_.size() || slots_[ref.slot()].number != ref.number()) return nullptr;
  return &slots_[ref.slot()];
}

[[gnu::always_inline]] inline void ServerCalls::Deactivate(ServerCall& call) {
  --active_;
  --server_.active_calls;
  call.DropBody();
  if (call.transfer != nullptr) [[unlikely]] {
    server_.memory.Release(*call.transfer);
    server_.transfers.Delete(std::exchange(call.transfer, nullptr));
  }
}

[[gnu::always_inline]] inline void ServerCalls::Vacate(Slot& slot, Lender::Ending ending) {
  slot.verdict = Verdict::kNone;
  ServerCall* call = std::exchange(slot.call, nullptr);
  if (call == nullptr) return;
  if (call->has_manifest || call->has_lent) [[unlikely]]
    DropParts(*call, ending);
  if (call->phase == Phase::kAnswered) [[likely]] {
    retained_bytes_ -= call->retained_bytes;
    server_.retained_bytes -= call->retained_bytes;
  } else if (call->phase == Phase::kArriving) {
    Deactivate(*call);
  } else {
    call->cancelled.store(true, std::memory_order_relaxed);
    return;
  }
  call->Unlink();
  server_.calls.Delete(call);
}

[[gnu::always_inline]] inline Verdict ServerCalls::Judge(MethodId method, size_t size,
                                                         Instant now) {
  const Limits& limits = server_.endpoint.options.limits;
  if (server_.draining) return Verdict::kShuttingDown;
  if (server_.handlers.Find(method) == nullptr) {
    return server_.starting ? Verdict::kStarting : Verdict::kUnknownMethod;
  }
  if (size > max_message_) return Verdict::kTooLarge;
  if (active_ >= 2 * window_) return Verdict::kSessionHandlersFull;
  if (server_.active_calls >= limits.max_active_handlers) return Verdict::kEndpointHandlersFull;
  if (retained_bytes_ >= limits.retained_bytes_per_session) return Verdict::kSessionRetainsTooMuch;
  if (server_.retained_bytes >= limits.retained_bytes) return JudgeRetention(now);
  return Verdict::kNone;
}

Verdict ServerCalls::JudgeRetention(Instant now) {
  const EndpointOptions& options = server_.endpoint.options;
  EvictReplies(options.limits.retained_bytes - 1, now - options.peer_timeout);
  // From twice the limit the reply would be dropped, so it is kinder not to run the call.
  const size_t counted = server_.retained_bytes / (retained_bytes_ > kModestRetention ? 1 : 2);
  return counted >= options.limits.retained_bytes ? Verdict::kEndpointRetainsTooMuch
                                                  : Verdict::kNone;
}

// Gives the slot to a new call. Returns null if the call is refused.
[[gnu::always_inline]] inline ServerCall* ServerCalls::Admit(Slot& slot, const wire::Call& head,
                                                             uint8_t flags, size_t size,
                                                             const Arrival& arrival) {
  Vacate(slot);
  slot.number = head.call.number();
  slot.method = head.method;
  if (const Verdict verdict = Judge(head.method, size, arrival.now); verdict != Verdict::kNone)
      [[unlikely]] {
    Conclude(head.call, verdict);
    return nullptr;
  }
  ServerCall* call = slot.call = server_.calls.New();
  call->method = head.method;
  call->deadline = After(arrival.now, wire::DecodeTimeout(head.timeout));
  call->sink = &server_.sink;
  call->owner = this;
  call->ref = head.call;
  call->reply_grant = arrival.reply_grant;
  call->has_manifest = (flags & wire::kHasManifest) != 0;
  ++active_;
  ++server_.active_calls;
  return call;
}

[[gnu::always_inline]] inline void ServerCalls::Run(ServerCall& call) {
  if (call.has_manifest && !OpenManifest(call)) [[unlikely]]
    return;
  call.phase = Phase::kRunning;
  ++stats_.handler_runs;
  Method& method = *server_.handlers.Find(call.method);
  if (method.stats != nullptr) [[unlikely]] {
    call.stats = method.stats;
    call.started = server_.endpoint.transport.Now();
    ++method.stats->started;
  }
  server_.sink.Run(method, call);
}

[[gnu::always_inline]] inline void ServerCalls::OnCall(const wire::Frame& frame,
                                                       const Arrival& arrival) {
  const auto head = frame.fields<wire::Call>();
  const std::span<const std::byte> body = frame.payload<wire::Call>();
  Slot* slot = Reach(head.call);
  if (slot == nullptr) [[unlikely]]
    return;
  if (slot->number == head.call.number()) [[unlikely]]
    return Repeat(head.call);
  ServerCall* call = Admit(*slot, head, frame.flags, body.size(), arrival);
  if (call == nullptr) [[unlikely]]
    return;

  if (arrival.pinnable) [[likely]] {
    call->body = body;
    Run(*call);
    // No packet is handled during a handler, so the call is still in its slot, if only as a reply.
    if (slot->call != nullptr && call->phase == Phase::kRunning) [[unlikely]] {
      call->pin = arrival.rail.transport.Pin(arrival.packet);
    }
    return;
  }
  MsgBuf copy;
  if (!server_.endpoint.pool.TryAllocate(body.size(), copy)) {
    return Conclude(head.call, Verdict::kNoMemory);
  }
  CopyBytes(body, copy.data());
  stats_.rx_bytes_copied += body.size();
  call->storage = std::move(copy).Share();
  call->body = call->storage;
  Run(*call);
}

void ServerCalls::OnCallPiece(const wire::Frame& frame, const Arrival& arrival) {
  const auto piece = frame.fields<wire::CallPiece>();
  Slot* slot = Reach(piece.head.call);
  if (slot == nullptr) return;
  if (slot->number != piece.head.call.number()) {
    ServerCall* call = Admit(*slot, piece.head, frame.flags, piece.total, arrival);
    if (call == nullptr) return;
    arriving_.PushBack(*call);
    InboundTransfer& transfer = *(call->transfer = server_.transfers.New());
    transfer.call = call;
    transfer.total = piece.total;
    transfer.dropped_pieces = frame.payload<wire::CallPiece>().empty();
    if (server_.memory.Reserve(transfer, account_, piece.total) && !StartReceiving(transfer)) {
      return;
    }
  }

  ServerCall* call = slot->call;
  if (call == nullptr || call->phase != Phase::kArriving) return;
  Reassembly& reassembly = call->transfer->reassembly;
  if (!reassembly.started()) {
    call->transfer->dropped_pieces = true;
    return;
  }
  const std::span<const std::byte> bytes = frame.payload<wire::CallPiece>();
  const uint32_t missing_before = reassembly.missing();
  if (piece.total != call->transfer->total || !reassembly.Add(piece.offset, bytes)) {
    ++stats_.drops.malformed;
    return;
  }
  stats_.rx_bytes_copied += missing_before - reassembly.missing();
  progressed_ |= reassembly.missing() != missing_before;
  if (reassembly.missing() == 0) FinishIfWhole(*call, wire::kRequestPart);
}

void ServerCalls::RunReassembled(ServerCall& call) {
  call.Unlink();
  call.storage = call.transfer->reassembly.Take().Share();
  call.body = call.storage;
  Run(call);
}

bool ServerCalls::StartReceiving(InboundTransfer& transfer) {
  MsgBuf buffer;
  if (!server_.endpoint.pool.TryAllocate(transfer.total, buffer)) {
    Conclude(transfer.call->ref, Verdict::kNoMemory);
    return false;
  }
  transfer.reassembly.Start(std::move(buffer));
  progressed_ = true;
  SendPermit(transfer);
  return true;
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

void ServerCalls::OnDone(wire::CallRef ref) {
  if (Slot* slot = Reach(ref)) {
    Vacate(*slot);
    // The request itself may still be on its way.
    slot->number = ref.number();
  }
}

void ServerCalls::OnSettled(uint64_t floor, Lender::Ending ending) {
  floor_ = floor;
  for (Slot& slot : slots_) {
    if (slot.number < floor) Vacate(slot, ending);
  }
  while (!slots_.empty() && slots_.back().number < floor) slots_.pop_back();
  if (slots_.empty() && slots_.capacity() > kIdleSlots) slots_.shrink_to_fit();
}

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

// Replaces whatever the call's slot holds with a verdict, and tells the client.
void ServerCalls::Conclude(wire::CallRef ref, Verdict verdict) {
  Slot& slot = slots_[ref.slot()];
  Vacate(slot, Lender::Ending::kForced);
  slot.verdict = verdict;
  ++(verdict == Verdict::kEvicted ? stats_.replies_evicted : stats_.calls_refused);
  SendVerdict(ref, slot);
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
  const auto text = status.message().substr(0, std::min(wire::kMaxFailureText, room));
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

bool ServerCalls::CheckStalled() {
  if (std::exchange(progressed_, false)) return false;
  for (const ServerCall* call = arriving_.front(); call != nullptr; call = arriving_.After(*call)) {
    if (call->transfer->held()) return true;
  }
  return has_orders();
}

void ServerCalls::GiveUpTransfers() {
  if (has_orders())
    orders_->FailAll(absl::AbortedError("the bulk transfer stalled, and the server gave it up"));
  while (const ServerCall* call = arriving_.back()) Conclude(call->ref, Verdict::kStalled);
}

void ServerCalls::DropAll() { OnSettled(UINT64_MAX, Lender::Ending::kForced); }

}  // namespace flit::internal
