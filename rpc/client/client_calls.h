// The calls of one client session, from the backlog to their single outcome: sends them, resends
// what was lost, and completes them. Calls can outlast a connection. small_calls.h defines the
// functions that are marked inline.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "flit/rpc/client/client_context.h"
#include "flit/rpc/client/client_transfers.h"
#include "flit/rpc/client/slot_table.h"
#include "flit/rpc/link/client_link.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

class ClientCalls final : public ClientTransfers::Listener {
 public:
  // What a small call touches lies within this many bytes of the start.
  static constexpr size_t kBytesForSmallCall = 256;

  ClientCalls(ClientContext& client, Sender& session, SessionCounters& stats)
      : client_(client),
        session_(session),
        stats_(stats),
        transfers_(client, session, stats, *this) {}

  uint32_t queued() const { return queued_; }
  uint32_t in_flight() const { return slots_.in_use(); }

  void Enqueue(ClientCall& call) {
    call.owner = this;
    backlog_.PushBack(call);
    ++queued_;
  }

  // An exchange serves streams that are under way, so it goes before new calls. It has no deadline.
  void EnqueueExchange(ClientCall& call);
  // Other calls then leave these slots free, so that they cannot stop the streams.
  void ReserveSlotsForExchanges(uint32_t count) { reserved_slots_ = count; }
  bool has_exchange_queued() const {
    return !backlog_.empty() && backlog_.First().method == wire::kExchangeMethod;
  }

  // Sending.

  bool has_work() const {
    return queued_ != 0 || slots_.has_signals() || settle_due_ || release_due_ ||
           transfers_.has_pieces_to_send() || transfers_.has_pieces_to_pull() ||
           transfers_.has_other_work();
  }
  bool has_other_work() const { return transfers_.has_other_work(); }
  uint64_t oldest_in_flight() { return slots_.Floor(); }
  bool has_pieces_to_pull() const { return transfers_.has_pieces_to_pull(); }
  // What Transmit must hold back. kAllData holds new calls and transfers, but not resends.
  enum class Hold : uint8_t { kNothing, kNewCalls, kAllData };
  // Transmit for a routine session. Returns false if it has left calls for Transmit to deal with.
  inline bool TransmitRoutinely(ClientLink& link, uint16_t reply_grant, Instant now);
  bool IsRoutine() const { return !has_work() && !stalled_; }
  // Sends what credit allows. `usable_rails` has a bit for this link and each usable spare.
  void Transmit(ClientLink& link, uint32_t usable_rails, Instant now, Hold hold);
  void TransmitOnSpare(ClientLink& link, uint32_t usable_rails, Instant now);
  // Starts the timeouts of the calls that joined the backlog since the last time.
  void StartBacklogTimeouts(Instant now);

  // Receiving. OnFrames runs callbacks, which may do anything to the session but free it.

  // With `kPaced`, replies count against the link's rate.
  template <bool kPaced>
  inline void OnFrames(wire::Packet packet, ClientLink& link, Instant now);
  // ClientLink::OnAck reports each sent packet's fate here. Returns the count of data losses.
  uint32_t OnResolved(uint64_t number, const SentPacket& packet, bool lost, Instant now) {
    if (!lost && packet.cargo < SentPacket::Cargo::kPull) [[likely]]
      return 0;
    return ResendLost(number, packet, lost, now);
  }
  // Call when a server packet was lost on the link. Asks again for what it may have carried,
  // and returns how many replies that may have been.
  uint32_t OnGap(const ClientLink& link);
  // Queues again everything in flight on a link that has gone down.
  void Abandon(ClientLink& link, Instant now);
  void OnRailsChanged() { transfers_.WakeBorrower(); }
  void OnReplyMemoryGranted(ClientCall& call);

  // Ending calls. Their callbacks run later in the poll.

  // Marks the status "did not run" if there is proof of that.
  void Fail(ClientCall& call, absl::Status status);
  void Cancel(ClientCall& call) { Fail(call, absl::CancelledError("the call was cancelled")); }
  void FailAll(const absl::Status& status);
  // Spares the calls that wait for their server and cannot have run.
  void FailInFlight(const absl::Status& status);
  // Fails the queued calls that do not wait for their server: all, or those that joined the backlog
  // since StartBacklogTimeouts.
  void FailImpatient(const absl::Status& status, bool only_new);
  bool has_new_calls() const { return queued_ != 0 && !backlog_.back()->timeout_started; }
  // Takes a call out of the session, and leaves its outcome to the caller.
  void Withdraw(ClientCall& call);
  // `visit` may end the call that it is given.
  template <typename Visit>
  void ForEachCall(Visit visit) {
    for (const Slot& slot : slots_.slots()) {
      if (slot.call != nullptr) visit(*slot.call);
    }
    for (ClientCall* next = backlog_.front(); next != nullptr;)
      visit(*std::exchange(next, backlog_.After(*next)));
  }
  Instant earliest_deadline() const { return earliest_deadline_; }
  void ForgetDeadlinesIfIdle() {
    if (queued_ == 0 && in_flight() == 0) earliest_deadline_ = kNever;
  }
  void ExpireDeadlines(Instant now, const absl::Status& status);
  // Fails the calls that may have run, and queues the others for the next connection. The server
  // may have said that no call with a number above `last_run` has run.
  void OnConnectionLost(const absl::Status& status, uint64_t last_run = UINT64_MAX);

  // Telling the server that it may forget finished calls.

  bool unsettled() const { return slots_.next_number() > settled_; }
  void Settle() { settle_due_ = slots_.Floor() > settled_; }
  Instant settled_at() const { return settled_at_; }
  // About how much memory the server may be keeping for this session's replies.
  size_t KeptByServer() const {
    constexpr size_t kBytesPerSlot = 128;
    return slots_.slots().size() * (kBytesPerSlot + largest_reply_bytes_);
  }

 private:
  using Slot = SlotTable::Slot;
  using Signal = SlotTable::Signal;

  // Up to this many calls in flight skip the reply-budget check in PlanStarts.
  static constexpr uint32_t kFewCalls = 64;

  uint32_t CallWindow(const ClientLink& link) const {
    return link.agreed().window - reserved_slots_;
  }
  // Returns false if an exchange is left waiting for credit.
  bool StartExchanges(ClientLink& link, Instant now);
  void FailHopelessCalls(const ClientLink& link, Instant now);
  // These three require a queued call. PlanStarts returns how many calls may be in flight.
  uint32_t PlanStarts(ClientLink& link) const;
  uint32_t RoomForReplies(const ClientLink& link) const;
  uint32_t CountWithCredit(const ClientLink& link, uint32_t most) const;
  bool StartCalls(ClientLink& link, uint32_t most_in_flight, Instant now);
  inline uint32_t PackCalls(ClientLink& link, uint32_t most_in_flight, uint16_t reply_grant,
                            Instant now);
  // The same within a burst, whose further frames may join the packet. Returns whether it packed
  // any.
  bool PackCallsInBurst(ClientLink& link, uint32_t most_in_flight, Instant now);
  void StartTimeout(ClientCall& call, Instant now);
  bool MayStart(ClientCall& call, const ClientLink& link, Instant now);
  void SendWhole(TxPacket& packet, Slot& slot, ClientLink& link, Instant now);
  bool SendSignal(Slot& slot, ClientLink& link, Instant now);
  void SendSettled(ClientLink& link, Instant now);

  inline void OnReply(wire::CallRef ref, std::span<const std::byte> bytes);
  void OnOtherFrame(wire::Packet packet, wire::Packet::Iterator at, ClientLink& link, Instant now);
  void OnReplyPiece(const wire::Frame& frame, ClientLink& link);
  void OnContextReply(const wire::Frame& frame);
  void OnPartFrame(const wire::Frame& frame, ClientLink& link, Instant now);
  void OnReplyRead(ClientCall& call) override;
  void OnFailure(const wire::Frame& frame);
  uint32_t ProbeUnanswered(uint64_t acked);
  uint32_t ResendLost(uint64_t number, const SentPacket& packet, bool lost, Instant now);

  void Detach(ClientCall& call, bool tell_server);
  void SucceedWithCopy(ClientCall& call, std::span<const std::byte> reply);
  void Succeed(ClientCall& call, bool tell_server);
  void FailForLackOfMemory(ClientCall& call);

  // Every call uses these, so they lie together.
  ClientContext& client_;
  IntrusiveList<ClientCall> backlog_;
  uint32_t queued_ = 0;
  uint32_t latest_reply_bytes_ = 0;
  uint32_t largest_reply_bytes_ = 0;  // Since the latest Settled; up to twice too large.
  bool settle_due_ = false;
  bool release_due_ = false;
  bool stalled_ = false;
  bool spares_have_other_work_ = false;
  uint32_t reserved_slots_ = 0;
  Instant earliest_deadline_ = kNever;  // A lower bound. ExpireDeadlines recomputes it.
  uint64_t settled_ = 1;                // The floor that the server was last sent.
  Instant settled_at_ = Instant::min();
  SlotTable slots_;

  Sender& session_;
  SessionCounters& stats_;
  ClientTransfers transfers_;
};

}  // namespace flit::internal
