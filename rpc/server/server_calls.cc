#include "flit/rpc/server/server_calls.h"

#include <utility>

namespace flit::internal {
namespace {

using wire::FrameType;

// An idle session keeps a table this small, so that occasional calls allocate nothing.
constexpr size_t kIdleSlots = 8;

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

// Replaces whatever the call's slot holds with a verdict, and tells the client.
void ServerCalls::Conclude(wire::CallRef ref, Verdict verdict) {
  Slot& slot = slots_[ref.slot()];
  Vacate(slot, Lender::Ending::kForced);
  slot.verdict = verdict;
  ++(verdict == Verdict::kEvicted ? stats_.replies_evicted : stats_.calls_refused);
  SendVerdict(ref, slot);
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
