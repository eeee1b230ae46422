#include "flit/rpc/server/server_calls.h"

#include <algorithm>
#include <utility>

#include "flit/rpc/server/reply_context.h"
#include "flit/rpc/server/request_context.h"

namespace flit::internal {
namespace {

using wire::FrameType;

uint32_t RendezvousBytes(const EndpointOptions& options, const wire::Parameters& agreed) {
  if ((agreed.features & wire::kUsesRdma) == 0) return AnswerWriter::kNoRdma;
  return std::min(options.rdma.rendezvous_bytes, kMaxMessageBytes);
}

[[gnu::noinline]] ServerCall* NewCall(ServerContext& server) {
  ServerCall* call = server.calls.New();
  call->sink = &server.sink;
  call->reply_pool = server.options.shortcuts.preallocated_replies ? &server.pool : nullptr;
  return call;
}

}  // namespace

ServerCalls::ServerCalls(ServerContext& server, ServerLink& link, const wire::Parameters& agreed,
                         Peer peer)
    : server_(server),
      slots_(agreed.window),
      admission_(agreed, server.limits),
      answers_(link, RendezvousBytes(server.options, agreed),
               (agreed.features & wire::kUsesContext) != 0),
      peer_(std::move(peer)) {}

void ServerCalls::OnFrames(wire::Packet packet, const Arrival& arrival) {
  for (auto next = packet.begin(), end = packet.end(); next != end; ++next) {
    if ((*next).type != FrameType::kCall) [[unlikely]]
      return OnOtherFrames(packet, next, arrival);
    OnCall(next, arrival);
  }
}

// Handles the rest of a packet, from its first frame that is not a whole call.
[[gnu::noinline]] void ServerCalls::OnOtherFrames(wire::Packet packet, wire::Packet::Iterator next,
                                                  const Arrival& arrival) {
  uint64_t settled = 0;
  std::optional<uint8_t> path_probe_flags;
  for (; next != packet.end(); ++next) {
    const wire::Frame frame = *next;
    switch (frame.type) {
      case FrameType::kCall:
        OnAnyCall(next, arrival);
        break;
      case FrameType::kCallPiece:
        arrival.rail.OnPiece();
        OnCallPiece(frame, arrival);
        break;
      case FrameType::kPull:
        OnPull(frame.fields<wire::Pull>(), arrival);
        break;
      case FrameType::kProbe:
        ResendAnswer(frame.fields<wire::CallRef>());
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
        arrival.rail.OnPiece();
        parts().OnFrame(frame, arrival.link, arrival.now);
        break;
      case FrameType::kPathProbe:
        path_probe_flags = frame.flags;
        break;
      default:
        break;
    }
  }
  // Both are costly, so each is done at most once per packet, however many frames ask.
  if (settled > slots_.floor()) Settle(settled, Lender::Ending::kAgreed);
  if (path_probe_flags)
    arrival.link.EchoPathProbe(packet.size(), (*path_probe_flags & wire::kInRun) != 0);
}

[[gnu::always_inline]] inline void ServerCalls::Vacate(Slot& slot, Lender::Ending ending) {
  slot.verdict = Verdict::kNone;
  if (slot.reply_cost != 0) [[likely]] {
    kept_.Forget(server_, std::exchange(slot.reply_cost, 0));
    BufferPool::Clear(slot.reply);
  } else if (slot.call != nullptr) {
    EndCall(*std::exchange(slot.call, nullptr), ending);
  }
}

// For a call that has left its slot.
void ServerCalls::EndCall(ServerCall& call, Lender::Ending ending) {
  if (call.has_manifest || call.has_lent) [[unlikely]]
    parts().Drop(call, ending);
  if (call.phase == Phase::kAnswered) [[likely]] {
    kept_.Forget(server_, call.retained_bytes);
  } else if (call.phase == Phase::kArriving) {
    admission_.Deactivate(server_, call);
  } else {
    call.SetBare(false);
    call.cancelled = true;
    if (call.is_watched) server_.sink.OnCancelled(call);
    return;
  }
  call.Unlink();
  server_.calls.Delete(&call);
}

// Gives the slot to a new call. Returns null if the call is refused.
[[gnu::always_inline]] inline ServerCall* ServerCalls::Admit(Slot& slot, const wire::Call& head,
                                                             uint8_t flags, size_t size,
                                                             const Arrival& arrival) {
  Vacate(slot);
  slot.number = head.call.number();
  slot.method = head.method;
  Verdict verdict = admission_.Check(server_, head.method, size);
  if (verdict == Verdict::kNone &&
      (kept_.IsSessionFull(server_) || KeptReplies::IsEndpointFull(server_))) [[unlikely]]
    verdict = CheckRoomForReply(arrival.now);
  if (verdict != Verdict::kNone) [[unlikely]] {
    EndWithVerdict(head.call, verdict);
    return nullptr;
  }
  ServerCall* call = std::exchange(server_.spare_call, nullptr);
  if (call == nullptr) [[unlikely]]
    call = NewCall(server_);
  slot.call = call;
  call->phase = Phase::kArriving;
  call->SetBare(false);
  call->method = head.method;
  call->deadline = wire::DeadlineOf(head.timeout, arrival.now);
  call->owner = this;
  call->ref = head.call;
  call->reply_grant = arrival.reply_grant;
  call->has_manifest = (flags & wire::kHasManifest) != 0;
  call->has_context = (flags & wire::kHasContext) != 0;
  admission_.Activate(server_);
  if (head.method == wire::kExchangeMethod) admission_.CountExchange(server_);
  return call;
}

[[gnu::always_inline]] inline void ServerCalls::Run(ServerCall& call) {
  if (call.has_context && !OpenContext(call)) [[unlikely]]
    return EndWithVerdict(call.ref, Verdict::kBadContext);
  if (call.has_manifest && !OpenManifest(call)) [[unlikely]]
    return EndWithVerdict(call.ref, Verdict::kBadManifest);
  Method& method = *server_.handlers.Find(call.method);
  const bool opens_stream = call.extras != nullptr && call.extras->opens_stream;
  if (opens_stream != static_cast<bool>(method.stream_handler)) [[unlikely]]
    return EndWithVerdict(call.ref,
                          opens_stream ? Verdict::kMethodDoesNotStream : Verdict::kMethodStreams);
  // The method may have filled up while the request was arriving.
  if (method.is_full()) [[unlikely]]
    return EndWithVerdict(call.ref, Verdict::kMethodFull);
  call.phase = Phase::kRunning;
  if (!call.is_bare) CountForMethod(call);
  if (method.stats != nullptr) [[unlikely]] {
    call.SetBare(false);
    call.stats = method.stats;
    call.started = server_.clock.Now();
    ++method.stats->started;
  }
  if (method.is_intercepted && !Intercept(server_, method, peer_, call)) [[unlikely]]
    return RefuseIntercepted(call);
  ++server_.handler_runs;
  server_.sink.Run(method, call);
}

void ServerCalls::RefuseIntercepted(ServerCall& call) {
  const Instant now = server_.clock.Now();
  call.bulks != nullptr ? AnswerWithBulk(call, now) : Answer(call, now);
}

// Takes a new call that is nothing out of the ordinary: its slot holds at most a small reply, no
// limit is near, and its handler can read it in the receive buffer. It leaves any other to
// OnAnyCall.
[[gnu::always_inline]] inline void ServerCalls::OnCall(wire::Packet::Iterator at,
                                                       const Arrival& arrival) {
  ServerContext& server = server_;
  const wire::Frame frame = *at;
  const auto head = frame.fields<wire::Call>();
  const std::span<const std::byte> body = frame.payload<wire::Call>();
  Slot* const slot = slots_.IfNewer(head.call);
  Method* const method = server.handlers.IfRecent(head.method);
  ServerCall* const call = server.spare_call;
  if (Seldom(slot == nullptr) || Seldom(slot->call != nullptr) || Seldom(method == nullptr) ||
      Seldom(call == nullptr) || Seldom(frame.flags != 0) || !arrival.pinnable ||
      admission_.MayBeAtLimit(server, body.size()) || kept_.IsSessionFull(server) ||
      KeptReplies::IsEndpointFull(server)) [[unlikely]] {
    return OnAnyCall(at, arrival);
  }
  server.spare_call = nullptr;
  ++server.handler_runs;
  admission_.Activate(server);
  kept_.Forget(server, slot->reply_cost);
  slot->number = head.call.number();
  slot->call = call;
  slot->reply_cost = 0;
  slot->verdict = Verdict::kNone;
  call->body = body;
  call->deadline = wire::DeadlineOf(head.timeout, arrival.now);
  call->method = head.method;
  call->owner = this;
  call->ref = head.call;
  call->reply_grant = arrival.reply_grant;
  BufferPool::Clear(slot->reply);
  call->sink->Run(*method, *call);
  if (slot->call != nullptr) [[unlikely]]
    PinIfRunning(*call, arrival);
}

[[gnu::noinline]] void ServerCalls::OnAnyCall(wire::Packet::Iterator at, const Arrival& arrival) {
  const wire::Frame frame = *at;
  const auto head = frame.fields<wire::Call>();
  const std::span<const std::byte> body = frame.payload<wire::Call>();
  // A duplicate stops at one of these two tests, and so never runs the handler again.
  Slot* slot = slots_.UnlessStale(head.call, server_.stats.drops);
  if (slot == nullptr) return;
  if (slot->number == head.call.number()) return ResendAnswer(head.call);
  ServerCall* call = Admit(*slot, head, frame.flags, body.size(), arrival);
  if (call == nullptr) return;
  if (!arrival.pinnable) return RunOnCopy(*call, body);
  call->body = body;
  call->SetBare(!call->has_manifest && !call->has_context && call->method != wire::kExchangeMethod);
  Run(*call);
  // No packet is handled during a handler, so nothing else has taken the slot.
  if (slot->call != nullptr) PinIfRunning(*call, arrival);
}

// Keeps the request in place for a handler that has returned without answering.
void ServerCalls::PinIfRunning(ServerCall& call, const Arrival& arrival) {
  if (call.phase != Phase::kRunning) return;
  call.SetBare(false);
  call.pin = arrival.rail.transport.Pin(arrival.packet);
  CountForMethod(call);
}

void ServerCalls::CountForMethod(ServerCall& call) {
  if (!std::exchange(call.counts_for_method, true)) server_.handlers.Activate(call.method);
}

void ServerCalls::RunOnCopy(ServerCall& call, std::span<const std::byte> body) {
  MsgBuf copy;
  if (!server_.pool.TryAllocate(body.size(), copy)) {
    return EndWithVerdict(call.ref, Verdict::kNoMemory);
  }
  CopyBytes(body, copy.data());
  server_.stats.rx_bytes_copied += body.size();
  call.storage = std::move(copy).Share();
  call.body = call.storage;
  Run(call);
}

void ServerCalls::OnCallPiece(const wire::Frame& frame, const Arrival& arrival) {
  const auto piece = frame.fields<wire::CallPiece>();
  Slot* slot = slots_.UnlessStale(piece.head.call, server_.stats.drops);
  if (slot == nullptr) return;
  if (slot->number != piece.head.call.number()) {
    ServerCall* call = Admit(*slot, piece.head, frame.flags, piece.total, arrival);
    if (call == nullptr) return;
    transfers().AddArriving(*call, arrival.now);
    InboundTransfer& transfer = *(call->transfer = server_.transfers.New());
    transfer.call = call;
    transfer.total = piece.total;
    transfer.dropped_pieces = frame.payload<wire::CallPiece>().empty();
    if (server_.memory.Reserve(transfer, transfers_->account(), piece.total) &&
        !StartReceiving(transfer)) {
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
    ++server_.stats.drops.malformed;
    return;
  }
  server_.stats.rx_bytes_copied += missing_before - reassembly.missing();
  if (reassembly.missing() != missing_before) transfers_->NoteProgress();
  if (reassembly.missing() != 0) return;
  call->has_lent ? parts().FinishIfWhole(*call, wire::kRequestPart) : OnRequestWhole(*call);
}

void ServerCalls::OnRequestWhole(ServerCall& call) {
  call.Unlink();
  call.storage = call.transfer->reassembly.Take().Share();
  call.body = call.storage;
  Run(call);
}

bool ServerCalls::StartReceiving(InboundTransfer& transfer) {
  MsgBuf buffer;
  if (!server_.pool.TryAllocate(transfer.total, buffer)) {
    EndWithVerdict(transfer.call->ref, Verdict::kNoMemory);
    return false;
  }
  transfer.reassembly.Start(std::move(buffer));
  transfers_->NoteProgress();
  answers_.SendPermit(transfer);
  return true;
}

void ServerCalls::OnDone(wire::CallRef ref) {
  if (Slot* slot = slots_.UnlessStale(ref, server_.stats.drops)) {
    Vacate(*slot);
    // Record the number, so that the request is not run if it arrives later.
    slot->number = ref.number();
  }
}

void ServerCalls::Settle(uint64_t floor, Lender::Ending ending) {
  slots_.Settle(floor, [&](Slot& slot) { Vacate(slot, ending); });
  if (transfers_ != nullptr && slots_.empty() && !has_active_calls() && parts().empty())
    transfers_.reset();
}

void ServerCalls::Answer(ServerCall& call, Instant now) {
  const Block* request = BufferAccess::BlockOf(call.storage);
  if (call.reply.size() > admission_.max_message()) [[unlikely]]
    RefuseOversizeReply(call, call.reply.size(), admission_.max_message());
  absl::StatusCode code = call.failure.code();
  if (call.extras != nullptr || !call.failure.ok()) [[unlikely]]
    code = AddReplyContext(server_, call, answers_.may_send_context(), admission_.max_message());
  admission_.Deactivate(server_, call);
  server_.stats.calls_refused += call.is_refused ? 1 : 0;
  const bool cancelled = call.cancelled.load(std::memory_order_relaxed);
  if (call.stats != nullptr) [[unlikely]] {
    CountAnswer(*call.stats, cancelled ? absl::StatusCode::kCancelled : code,
                server_.clock.Now() - call.started);
  }
  if (cancelled) [[unlikely]] {
    if (closed() && !has_active_calls()) server_.ended_sessions.push_back(closed_index_);
    return server_.calls.Delete(&call);
  }
  if (call.failure.ok() && !call.has_manifest && !call.has_lent &&
      AnswerFromSlot(call, call.reply)) {
    server_.replies_wanted_at = now;
    return server_.calls.Delete(&call);
  }
  call.phase = Phase::kAnswered;
  if (kept_.Keep(server_, call, request, now)) [[unlikely]] {
    EvictReplies(server_.limits.retained_bytes, now);
    // If the limits are far exceeded, drop this reply rather than another session's.
    if (kept_.OvershootsLimits(server_, call)) return EndWithVerdict(call.ref, Verdict::kEvicted);
    KeptReplies::MarkWanted(server_, call, now);
  }
  answers_.SendAnswer(call);
}

// Decides whether a new call may run once a limit on kept replies has been reached.
Verdict ServerCalls::CheckRoomForReply(Instant now) {
  if (kept_.IsSessionFull(server_)) return Verdict::kSessionRetainsTooMuch;
  EvictReplies(server_.limits.retained_bytes - 1, now);
  const bool has_room = !KeptReplies::IsEndpointFull(server_) || kept_.IsServedWhenFull(server_);
  return has_room ? Verdict::kNone : Verdict::kEndpointRetainsTooMuch;
}

void ServerCalls::EvictReplies(size_t most_bytes, Instant now) {
  while (const ServerCall* call = KeptReplies::NextToEvict(server_, most_bytes, now)) {
    call->owner->EndWithVerdict(call->ref, Verdict::kEvicted);
  }
}

void ServerCalls::OnPull(const wire::Pull& pull, const Arrival& arrival) {
  const Slot* slot = slots_.Find(pull.call);
  if (slot == nullptr) return;
  ServerCall* call = slot->call;
  if (call == nullptr) return answers_.SendVerdict(pull.call, slot->verdict, slot->method);
  if (call->phase != Phase::kAnswered || uint64_t{pull.offset} + pull.length > call->reply.size()) {
    ++server_.stats.drops.malformed;
    return;
  }
  KeptReplies::MarkWanted(server_, *call, arrival.now);
  AnswerWriter::SendPulled(*call, pull, arrival.link);
}

// For a duplicate of a call, or a probe: sends again whatever was last sent about the call. For one
// that is running there is nothing, and the packet's acknowledgement shows that it has arrived.
void ServerCalls::ResendAnswer(wire::CallRef ref) {
  Slot* slot = slots_.Find(ref);
  if (slot == nullptr) return;
  if (slot->reply_cost != 0) RestoreCall(*slot, ref);
  if (slot->call == nullptr) return answers_.SendVerdict(ref, slot->verdict, slot->method);
  ServerCall& call = *slot->call;
  if (call.phase == Phase::kAnswered) {
    ++server_.stats.retransmits;
    answers_.SendAnswer(call);
  } else if (call.phase == Phase::kArriving && call.transfer->reassembly.started()) {
    answers_.SendPermit(*call.transfer);
  } else if (call.has_manifest && call.bulks != nullptr) {
    parts().orders().Resend(*call.bulks);
  }
}

// Gives a slot's reply a call again. The path may have narrowed, so that it now has to be pulled.
void ServerCalls::RestoreCall(Slot& slot, wire::CallRef ref) {
  ServerCall& call = *(slot.call = NewCall(server_));
  call.owner = this;
  call.ref = ref;
  call.phase = Phase::kAnswered;
  // It was sent whole once, so it is within the grant that its call came with.
  call.reply_grant = slot.reply.size();
  call.reply = std::move(slot.reply);
  call.retained_bytes = std::exchange(slot.reply_cost, 0);
}

// Replaces whatever the call's slot holds with a verdict, and tells the client.
void ServerCalls::EndWithVerdict(wire::CallRef ref, Verdict verdict) {
  Slot& slot = slots_[ref];
  Vacate(slot, Lender::Ending::kForced);
  slot.verdict = verdict;
  ++(verdict == Verdict::kEvicted ? server_.stats.replies_evicted : server_.stats.calls_refused);
  answers_.SendVerdict(ref, verdict, slot.method);
}

void ServerCalls::Close(uint32_t session_index) {
  closed_index_ = session_index;
  Settle(UINT64_MAX, Lender::Ending::kForced);
}

ServerTransfers& ServerCalls::transfers() {
  if (transfers_ == nullptr)
    transfers_ = std::make_unique<ServerTransfers>(server_, slots_, answers_, *this);
  return *transfers_;
}

void ServerCalls::AnswerWithBulk(ServerCall& call, Instant now) {
  CallBulks& bulks = *call.bulks;
  bulks.answer_waits = true;
  if (bulks.unreported != 0) return;
  if (!bulks.unheeded_failure.ok() && call.failure.ok()) {
    call.failure = bulks.unheeded_failure;
    call.reply = {};
  }
  bulks.call = nullptr;
  call.bulks.reset();
  Answer(call, now);
}

void ServerCalls::StartOrder(std::unique_ptr<Order> order) {
  CallBulks& bulks = *order->bulks;
  if (bulks.call == nullptr || bulks.answer_waits) {
    return order->Fail(absl::FailedPreconditionError("the bulk handle's call has been answered"));
  }
  ++bulks.unreported;
  ServerCalls& calls = *bulks.call->owner;
  if (!calls.parts().orders().Start(std::move(order))) return;
  calls.transfers_->NoteProgress();
  calls.transfers_->Watch(calls.server_.clock.Now());
}

void ServerCalls::ReportOrder(std::unique_ptr<Order> order, Instant now) {
  const std::shared_ptr<CallBulks> bulks = order->bulks;
  ServerCall& call = *bulks->call;
  ServerContext& server = call.owner->server_;
  if (order->status.ok()) {
    server.stats.bulk_bytes += order->length;
  } else if (bulks->answer_given || !order->done) {
    bulks->unheeded_failure.Update(order->status);
  }
  if (order->done) {
    server.barrier.Run("a bulk transfer's callback", [&] {
      order->status.ok() ? order->done(order->pulled.Take()) : order->done(order->status);
    });
  }
  order.reset();
  if (--bulks->unreported == 0 && bulks->answer_waits) call.owner->AnswerWithBulk(call, now);
}

}  // namespace flit::internal
