#include "flit/rpc/client/client_calls.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"

namespace flit::internal {
namespace {

using Cargo = SentPacket::Cargo;
using Lane = Throttle::Lane;
using wire::FrameType;

// Deadline scans are spaced by this much per call, so that staggered deadlines cost linear time.
constexpr Duration kScanRestPerCall = std::chrono::nanoseconds(100);
constexpr Duration kMostTimeNeeded = std::chrono::milliseconds(50);
constexpr uint32_t kLongestLookAhead = 256;

uint32_t WholeFrameSize(const ClientCall& call) {
  return wire::kFrameOverhead<wire::Call> + call.request.size();
}

bool GoesWhole(const ClientCall& call, const ClientLink& link) {
  return sizeof(wire::ClientHeader) + WholeFrameSize(call) <= link.max_packet() &&
         call.request.size() <= link.credits().call_window();
}

// A routed call does its waiting at its router.
bool WaitsInSession(const ClientCall& call) { return call.waits_for_ready && !call.is_routed; }

[[gnu::cold]] absl::Status WhyUnsendable(const ClientCall& call, const ClientLink& link,
                                         Instant now) {
  if (call.deadline <= now)
    return absl::DeadlineExceededError("the deadline passed before the call could be sent");
  return absl::InvalidArgumentError(
      absl::StrCat("the request of ", call.request.size(),
                   " bytes is past the server's max_message_bytes of ", link.agreed().max_message));
}

[[gnu::cold]] absl::Status ServerLacksContexts(const ClientExtras& extras) {
  return absl::UnimplementedError(absl::StrCat("the server is of release 0.1, which has no ",
                                               extras.opens_stream ? "streams" : "metadata"));
}

void ExpectContext(ClientCall& call, size_t reply_bytes) {
  ClientExtras& extras = call.EnsureExtras();
  extras.reply_has_context = true;
  if (call.reply.capacity() != 0 && call.reply.capacity() < reply_bytes)
    extras.spare_reply = std::move(call.reply);
}

}  // namespace

[[gnu::always_inline]] inline void ClientCalls::StartTimeout(ClientCall& call, Instant now) {
  if (std::exchange(call.timeout_started, true)) return;
  call.deadline = std::min(call.deadline, After(now, call.timeout));
  if (call.deadline != kNever) call.timeout = call.deadline - now;
  earliest_deadline_ = std::min(earliest_deadline_, call.deadline);
}

void ClientCalls::StartBacklogTimeouts(Instant now) {
  for (ClientCall* call = backlog_.back(); call != nullptr && !call->timeout_started;
       call = backlog_.Before(*call)) {
    StartTimeout(*call, now);
  }
}

[[gnu::always_inline]] inline void ClientCalls::SendWhole(TxPacket& packet, Slot& slot,
                                                          ClientLink& link, Instant now) {
  ClientCall& call = *slot.call;
  call.wholly_sent = true;
  slot.signal = Signal::kCall;
  slot.sent_in = link.packet_number();
  link.RecordCalls(WholeFrameSize(call));
  link.throttle().ChargeSmall(Lane::kCalls, WholeFrameSize(call), transfers_.has_pieces_to_send());
  link.writer().AddPayloadFrame(packet, FrameType::kCall, HeadOf(call, now), call.request, 0,
                                call.request.size(), FlagsOf(call));
}

// If the call can no longer be sent, fails it and returns false.
[[gnu::always_inline]] inline bool ClientCalls::MayStart(ClientCall& call, const ClientLink& link,
                                                         Instant now) {
  if (call.has_context() && (link.agreed().features & wire::kUsesContext) == 0) [[unlikely]] {
    if (!call.extras->is_only_trace) {
      Fail(call, ServerLacksContexts(*call.extras));
      return false;
    }
    SharedBuf& prefix = BufferAccess::PrefixOf(call.request);
    prefix = prefix.Slice(std::exchange(call.extras->context_bytes, 0));
  }
  if (call.deadline > now && call.request.size() <= link.agreed().max_message) [[likely]]
    return true;
  Fail(call, WhyUnsendable(call, link, now));
  return false;
}

// How many more calls may start before their replies overflow the receive budget. A reply over its
// grant must be pulled, at three times the cost. Calls wait only for acknowledgements and pulls,
// never for a handler. The estimate uses the sizes of the latest reply and of the next call.
uint32_t ClientCalls::RoomForReplies(const ClientLink& link) const {
  const ClientCall& next = *backlog_.front();
  if (latest_reply_bytes_ >= link.max_packet() || !GoesWhole(next, link)) return UINT32_MAX;
  const uint32_t fit = link.receive_budget() / 4 * 3 / (latest_reply_bytes_ + 1);
  if (fit < kFewCalls) return UINT32_MAX;
  const uint32_t unacknowledged = link.credits().spent_on_calls();
  const uint32_t awaited =
      std::min(in_flight(), unacknowledged / WholeFrameSize(next) + transfers_.short_downloads());
  // With nothing unacknowledged, allow one call, since no packet may come to wake the session.
  return std::max<uint32_t>(fit - std::min(awaited, fit), unacknowledged == 0 ? 1 : 0);
}

// Counts the queued calls that have credit, plus one, so that StartCalls asks for more credit.
uint32_t ClientCalls::CountWithCredit(const ClientLink& link, uint32_t most) const {
  uint32_t spent = link.credits().spent_on_calls();
  const ClientCall* call = backlog_.front();
  for (uint32_t count = 1; count < std::min(most, kLongestLookAhead); ++count) {
    if (GoesWhole(*call, link)) spent += WholeFrameSize(*call);
    if (spent > link.credits().call_window()) return count;
    call = backlog_.After(*call);
  }
  return most;
}

// Under overload the oldest queued call is always about to expire. If such calls were sent, the
// server would be busy with answers that all come too late.
void ClientCalls::FailHopelessCalls(const ClientLink& link, Instant now) {
  const Duration needed = std::min(2 * link.SlowRoundTrip(now), kMostTimeNeeded);
  while (ClientCall* call = backlog_.front()) {
    if (!call->timeout_started || call->deadline - now >= std::min(needed, call->timeout / 4))
      return;
    Fail(*call, absl::DeadlineExceededError("the call waited too long to be sent, and could not "
                                            "have been answered by its deadline"));
  }
}

uint32_t ClientCalls::PlanStarts(ClientLink& link) const {
  const uint32_t free_slots = CallWindow(link) - std::min(in_flight(), CallWindow(link));
  const uint32_t starts =
      CountWithCredit(link, std::min({queued_, free_slots, RoomForReplies(link)}));
  link.SetCallsHeldBack(queued_ - starts);
  return in_flight() + starts;
}

// Returns false if a call is left waiting for credit.
[[gnu::always_inline]] inline bool ClientCalls::StartCalls(ClientLink& link,
                                                           uint32_t most_in_flight, Instant now) {
  const bool may_pack = link.unpaced();
  while (queued_ != 0 && slots_.in_use() < most_in_flight) {
    if (may_pack && !link.has_open_packet() && PackCallsInBurst(link, most_in_flight, now))
      continue;
    ClientCall& call = *backlog_.front();
    StartTimeout(call, now);
    if (!MayStart(call, link, now)) [[unlikely]]
      continue;
    if (!link.throttle().AllowsCall()) [[unlikely]]
      break;
    TxPacket* packet = nullptr;
    if (GoesWhole(call, link)) [[likely]] {
      if (!link.credits().AllowsCall(WholeFrameSize(call))) return false;
      packet = link.Room(WholeFrameSize(call));
      if (packet == nullptr) [[unlikely]]
        break;
    }
    call.Unlink();
    --queued_;
    Slot& slot = slots_.Assign(call);
    if (packet != nullptr) [[likely]] {
      SendWhole(*packet, slot, link, now);
    } else {
      transfers_.StartUpload(call, link);
    }
  }
  return true;
}

void ClientCalls::EnqueueExchange(ClientCall& call) {
  IntrusiveList<ClientCall> earlier;
  while (has_exchange_queued()) earlier.PushFront(*backlog_.PopFront());
  call.owner = this;
  call.timeout_started = true;
  backlog_.PushFront(call);
  ++queued_;
  while (ClientCall* exchange = earlier.PopFront()) backlog_.PushFront(*exchange);
}

[[gnu::noinline]] bool ClientCalls::StartExchanges(ClientLink& link, Instant now) {
  uint32_t most_in_flight = in_flight();
  for (const ClientCall* call = backlog_.front();
       call != nullptr && call->method == wire::kExchangeMethod; call = backlog_.After(*call)) {
    ++most_in_flight;
  }
  return StartCalls(link, std::min(most_in_flight, link.agreed().window), now);
}

void ClientCalls::Transmit(ClientLink& link, uint32_t usable_rails, Instant now, Hold hold) {
  uint32_t most_in_flight = CallWindow(link);
  link.SetCallsHeldBack(0);
  if (queued_ != 0 && backlog_.First().timeout_started) [[unlikely]]
    FailHopelessCalls(link, now);
  if (queued_ != 0 && queued_ + in_flight() > kFewCalls) [[unlikely]]
    most_in_flight = PlanStarts(link);
  if (std::exchange(release_due_, false)) [[unlikely]]
    slots_.ReleaseAnswers();
  if (slots_.has_signals()) [[unlikely]] {
    slots_.SendSignals([&](Slot& slot) { return SendSignal(slot, link, now); });
  }
  if (settle_due_) [[unlikely]]
    SendSettled(link, now);
  if (hold == Hold::kAllData) [[unlikely]]
    return;

  bool wants_credit = hold != Hold::kNewCalls && !StartCalls(link, most_in_flight, now);
  if (reserved_slots_ != 0 && hold == Hold::kNothing && has_exchange_queued()) [[unlikely]]
    wants_credit |= !StartExchanges(link, now);
  spares_have_other_work_ = transfers_.has_other_work();
  if (spares_have_other_work_) [[unlikely]]
    transfers_.SendOtherWork(link, usable_rails, now);
  if (transfers_.has_pieces_to_pull()) [[unlikely]]
    transfers_.SendPulls(link);
  if (transfers_.has_pieces_to_send()) [[unlikely]] {
    link.SetWantsCredit(true);
    transfers_.SendPieces(link, now);
    wants_credit |= transfers_.has_pieces_to_send();
  }
  link.SetWantsCredit(wants_credit);

  const bool stalled =
      (wants_credit || transfers_.has_pieces_to_pull()) && link.throttle().wake_at() == kNever;
  if (stalled && !stalled_) [[unlikely]] {
    ++stats_.credit_stalls;
    ++client_.stats.credit_stalls;
  }
  stalled_ = stalled;
}

void ClientCalls::TransmitOnSpare(ClientLink& link, uint32_t usable_rails, Instant now) {
  if (spares_have_other_work_) transfers_.SendOtherWork(link, usable_rails, now);
  if (transfers_.has_pieces_to_pull()) transfers_.SendPulls(link);
  if (transfers_.has_pieces_to_send()) {
    link.SetWantsCredit(true);
    transfers_.SendPieces(link, now);
  }
  link.SetWantsCredit(transfers_.has_pieces_to_send());
}

// Sends a slot's queued resend, probe or Done. A resend needs no credit: it replaces a lost packet.
bool ClientCalls::SendSignal(Slot& slot, ClientLink& link, Instant now) {
  if (slot.signal == Signal::kCall && !GoesWhole(*slot.call, link)) {
    transfers_.StartUpload(*slot.call, link);
    // The call no longer fits a packet. Its first copy may have arrived and the answer been lost.
    // Pieces do not make the server repeat an answer, so send a probe too.
    slot.signal = Signal::kProbe;
  }
  const bool resend = slot.signal == Signal::kCall;
  TxPacket* packet =
      link.Room(resend ? WholeFrameSize(*slot.call) : wire::kFrameOverhead<wire::CallRef>);
  if (packet == nullptr) return false;
  if (slot.call != nullptr && slot.call->upload == nullptr) client_.CountRetransmit(stats_);
  if (resend) {
    SendWhole(*packet, slot, link, now);
  } else {
    const FrameType type = slot.signal == Signal::kDone ? FrameType::kDone : FrameType::kProbe;
    link.writer().AddFrame(*packet, type, slot.ref);
    slot.sent_in = link.packet_number();
  }
  return true;
}

void ClientCalls::SendSettled(ClientLink& link, Instant now) {
  TxPacket* packet = link.Room(wire::kFrameOverhead<uint64_t>);
  if (packet == nullptr) return;
  settle_due_ = false;
  settled_ = slots_.Floor();
  settled_at_ = now;
  largest_reply_bytes_ = 0;
  link.writer().AddFrame(*packet, FrameType::kSettled, settled_);
  link.RecordCargo(Cargo::kSettled);
  if (in_flight() == 0) slots_.Shrink();
}

void ClientCalls::Detach(ClientCall& call, bool tell_server) {
  call.owner = nullptr;
  if (call.ref.bits == 0) [[unlikely]] {
    call.Unlink();
    --queued_;
  } else {
    slots_.Vacate(call.ref, tell_server);
    if (call.has_transfers()) [[unlikely]]
      transfers_.Stop(call);
  }
}

void ClientCalls::Succeed(ClientCall& call, bool tell_server) {
  Detach(call, tell_server);
  if (call.extras != nullptr) [[unlikely]]
    call.extras->answered_by = &session_;
  client_.Succeed(call);
}

void ClientCalls::SucceedWithCopy(ClientCall& call, std::span<const std::byte> reply) {
  if (!PrepareReply(call, reply.size(), client_.pool)) return FailForLackOfMemory(call);
  CopyBytes(reply, call.reply.data());
  client_.stats.rx_bytes_copied += reply.size();
  Succeed(call, /*tell_server=*/false);
}

void ClientCalls::OnOtherFrame(wire::Packet packet, wire::Packet::Iterator at, ClientLink& link,
                               Instant now) {
  const wire::Frame frame = *at;
  session_.routine = false;
  if (frame.type == FrameType::kReplyPiece) {
    link.rail().OnPiece();
    OnReplyPiece(frame, link);
  } else if (frame.type == FrameType::kFailure) {
    OnFailure(frame);
  } else if (frame.type == FrameType::kPathProbe) {
    link.OnPathEcho(packet.size());
  } else if (frame.type == FrameType::kPermit) {
    ClientCall* call = slots_.Find(frame.fields<wire::CallRef>());
    if (call != nullptr) transfers_.OnPermit(*call, (frame.flags & wire::kResendEager) != 0);
  } else if (frame.type == FrameType::kContextReply || frame.type == FrameType::kStreamPush) {
    link.throttle().ChargeSmall(Lane::kReplies, frame.body.size(), transfers_.has_pieces_to_pull());
    frame.type == FrameType::kStreamPush ? client_.OnPush(session_, frame.body)
                                         : OnContextReply(frame);
  } else if (frame.type <= FrameType::kLoan) {
    link.rail().OnPiece();
    OnPartFrame(frame, link, now);
  }
}

void ClientCalls::OnContextReply(const wire::Frame& frame) {
  ClientCall* call = slots_.Find(frame.fields<wire::CallRef>());
  if (call == nullptr) return;
  const std::span<const std::byte> reply = frame.payload<wire::CallRef>();
  latest_reply_bytes_ = reply.size();
  largest_reply_bytes_ |= reply.size();
  ExpectContext(*call, reply.size());
  SucceedWithCopy(*call, reply);
}

void ClientCalls::OnPartFrame(const wire::Frame& frame, ClientLink& link, Instant now) {
  ClientCall* call = slots_.Find(frame.fields<wire::CallRef>());
  if (call == nullptr) return;
  if (frame.type == FrameType::kOrderPiece) return transfers_.OnOrderPiece(*call, frame);
  if (frame.type == FrameType::kLoan) return transfers_.OnLoan(*call, frame, link, now);
  call->wholly_sent = true;
  // A server checks orders against the manifest, so one that sends a bad order is broken or lying.
  if (!transfers_.OnOrder(*call, frame, link)) {
    Fail(*call,
         absl::PermissionDeniedError("the server asked for memory that the call did not expose"));
  }
}

void ClientCalls::OnReplyPiece(const wire::Frame& frame, ClientLink& link) {
  const auto piece = frame.fields<wire::ReplyPiece>();
  ClientCall* call = slots_.Find(piece.call);
  if (call == nullptr) return;
  if (piece.total > link.agreed().max_message) {
    ++client_.stats.drops.malformed;
    return;
  }
  if (call->download == nullptr) {
    link.throttle().ChargeSmall(Lane::kReplies, frame.body.size(), /*contended=*/true);
    latest_reply_bytes_ = piece.total;
    if ((frame.flags & wire::kHasContext) != 0) ExpectContext(*call, piece.total);
  }
  // The request has arrived and has been released, so it must not be sent again.
  slots_.slots()[piece.call.slot()].signal = Signal::kNone;
  const ClientTransfers::Progress progress = transfers_.OnReplyPiece(*call, frame, link);
  if (progress == ClientTransfers::Progress::kComplete) Succeed(*call, /*tell_server=*/true);
  if (progress == ClientTransfers::Progress::kNoMemory) FailForLackOfMemory(*call);
}

void ClientCalls::OnReplyMemoryGranted(ClientCall& call) {
  if (!transfers_.StartDownload(call)) FailForLackOfMemory(call);
  client_.MarkReady(session_);
}

void ClientCalls::OnReplyRead(ClientCall& call) {
  client_.MarkReady(session_);
  Succeed(call, /*tell_server=*/true);
}

void ClientCalls::OnFailure(const wire::Frame& frame) {
  const auto failure = frame.fields<wire::Failure>();
  ClientCall* call = slots_.Find(failure.call);
  if (call == nullptr) return;
  const std::span<const std::byte> text = frame.payload<wire::Failure>();
  absl::Status status(wire::ErrorCodeOf(failure.code),
                      {reinterpret_cast<const char*>(text.data()), text.size()});
  Detach(*call, /*tell_server=*/false);
  // The server may be full of replies that this client already has, so tell it to drop them.
  if (absl::IsResourceExhausted(status) && (frame.flags & wire::kDidNotRun) != 0)
    release_due_ = true;
  call->status = (frame.flags & wire::kDidNotRun) != 0 ? NotRun(std::move(status)) : status;
  client_.failed.PushBack(*call);
}

// Queues again whatever a lost packet carried, and any pulled bytes that did not come. The next
// Transmit sends them in new packets. Returns the count of data losses, for congestion control.
uint32_t ClientCalls::ResendLost(uint64_t number, const SentPacket& packet, bool lost,
                                 Instant now) {
  uint32_t again = 0;
  ClientCall* call = packet.is_about_transfer() ? slots_.Find(packet.call) : nullptr;
  if (Transfer* transfer = call == nullptr ? nullptr : ClientTransfers::Find(*call, packet.part)) {
    again = transfers_.OnResolved(*transfer, wire::RailOf(number), packet, lost);
    if (again != 0 && !lost && transfers_.HasStalled(*transfer, now)) {
      Fail(*call,
           absl::AbortedError(packet.part == wire::kReplyPart ? "the reply stalled in transfer"
                                                              : "a push to a bulk handle stalled"));
    }
  }
  if (!lost || packet.cargo == Cargo::kPing) return again;
  settle_due_ |= packet.cargo == Cargo::kSettled;
  for (Slot& slot : slots_.slots()) {
    if (slot.sent_in != number || slot.signal == Signal::kNone) continue;
    slots_.Queue(slot, slot.signal);
    if (slot.signal == Signal::kCall) again = std::max(again, 1U);
  }
  // A lost pull or signal is not counted, since the data flows the other way.
  return packet.cargo == Cargo::kPull && packet.call_bytes == 0 ? 0 : again;
}

uint32_t ClientCalls::OnGap(const ClientLink& link) {
  transfers_.OnGap(link);
  return link.is_spare() ? 0 : ProbeUnanswered(link.acked());
}

void ClientCalls::Abandon(ClientLink& link, Instant now) {
  link.Abandon(now, [&](uint64_t number, const SentPacket& packet) {
    ResendLost(number, packet, /*lost=*/true, now);
  });
  transfers_.OnLinkDown(link);
}

// Asks the server to repeat its answers after one of its packets was lost. That packet may have
// answered any call sent up to packet `acked`, or sent on an earlier lead link.
uint32_t ClientCalls::ProbeUnanswered(uint64_t acked) {
  uint32_t replies = 0;
  for (Slot& slot : slots_.slots()) {
    // Skip downloads, which pull their own gaps, and signals whose answer is still to come.
    if (slot.call == nullptr || slot.call->download != nullptr) continue;
    const bool unacknowledged =
        slot.sent_in == 0 ||
        (slot.sent_in > acked && wire::RailOf(slot.sent_in) == wire::RailOf(acked));
    if (slot.signal != Signal::kNone && unacknowledged) continue;
    slots_.Queue(slot, Signal::kProbe);
    replies += slot.call->has_transfers() ? 0 : 1;
  }
  return replies;
}

void ClientCalls::Withdraw(ClientCall& call) {
  Detach(call, /*tell_server=*/true);
  if (slots_.has_signals()) client_.MarkReady(session_);
}

void ClientCalls::Fail(ClientCall& call, absl::Status status) {
  Withdraw(call);
  call.status = call.wholly_sent ? std::move(status) : NotRun(std::move(status));
  client_.failed.PushBack(call);
}

// The reply has come, or begun to, so the handler has run.
void ClientCalls::FailForLackOfMemory(ClientCall& call) {
  call.wholly_sent = true;
  Fail(call, absl::ResourceExhaustedError("this endpoint has no buffer memory for the reply"));
}

void ClientCalls::FailAll(const absl::Status& status) {
  OnConnectionLost(status);
  while (ClientCall* call = backlog_.front()) Fail(*call, status);
  earliest_deadline_ = kNever;
}

void ClientCalls::FailInFlight(const absl::Status& status) {
  for (const Slot& slot : slots_.slots()) {
    ClientCall* call = slot.call;
    if (call != nullptr && (call->wholly_sent || !WaitsInSession(*call))) Fail(*call, status);
  }
}

void ClientCalls::FailImpatient(const absl::Status& status, bool only_new) {
  ClientCall* next = backlog_.front();
  for (ClientCall* call = backlog_.back(); only_new && call != nullptr;
       call = backlog_.Before(*call)) {
    if (!call->timeout_started) continue;
    next = backlog_.After(*call);
    break;
  }
  while (next != nullptr) {
    ClientCall& call = *std::exchange(next, backlog_.After(*next));
    if (!WaitsInSession(call)) Fail(call, status);
  }
}

void ClientCalls::ExpireDeadlines(Instant now, const absl::Status& status) {
  const Instant rested = now + (queued_ + slots_.slots().size()) * kScanRestPerCall;
  earliest_deadline_ = kNever;
  ForEachCall([&](ClientCall& call) {
    if (!call.timeout_started) return;
    if (call.deadline <= now) return Fail(call, status);
    earliest_deadline_ = std::min(earliest_deadline_, std::max(call.deadline, rested));
  });
  // Expired calls may have freed slots for queued ones.
  if (queued_ != 0) client_.MarkReady(session_);
}

void ClientCalls::OnConnectionLost(const absl::Status& status, uint64_t last_run) {
  for (const Slot& slot : slots_.slots()) {
    ClientCall* call = slot.call;
    if (call == nullptr) continue;
    // A server that has begun a reply cannot claim that the call did not run.
    if (call->wholly_sent && (call->ref.number() <= last_run || call->download != nullptr)) {
      Fail(*call, status);
      continue;
    }
    call->wholly_sent = false;
    transfers_.Stop(*call);
    call->ref = {};
    backlog_.PushFront(*call);
    ++queued_;
  }
  slots_.Restart();
  reserved_slots_ = 0;
  session_.routine = false;
  settled_ = 1;
  settle_due_ = stalled_ = false;
}

}  // namespace flit::internal
