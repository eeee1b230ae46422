// The calls of one server session, from their first packet until the client has their answer.
// OnAnyCall is where a duplicate call is dropped or answered again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "flit/rpc/server/admission.h"
#include "flit/rpc/server/answer_writer.h"
#include "flit/rpc/server/call_slots.h"
#include "flit/rpc/server/kept_replies.h"
#include "flit/rpc/server/server_transfers.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// Moves each call through its phases:
//
//   CallSlots and Admission accept it --> kArriving --whole--> kRunning --answer--> kAnswered
//
// It is freed when it leaves its slot: at the slot's next call, at a Done or Settled frame, or with
// the session. One that leaves while it runs is marked cancelled, and freed when it is answered.
// A call with a small reply is freed as soon as that is sent, and its slot keeps the reply alone.
class ServerCalls final : public ServerTransfers::Owner {
 public:
  // The packet whose frames are being handled.
  struct Arrival {
    const RxPacket& packet;
    bool pinnable;
    uint16_t reply_grant;
    Instant now;
    Rail& rail;
    ServerLink& link;
  };

  ServerCalls(ServerContext& server, ServerLink& link, const wire::Parameters& agreed, Peer peer);

  void OnFrames(wire::Packet packet, const Arrival& arrival);

  // Answers a bare call with a small reply, which it takes. Returns false, having done nothing, if
  // either is more than that.
  [[gnu::always_inline]] bool AnswerIfBare(ServerCall& call, Message& reply) {
    if (Seldom(!call.is_bare) || !AnswerFromSlot(call, reply)) [[unlikely]]
      return false;
    admission_.Deactivate(server_);
    // This call took the spare one, if there was one, and no other handler has run since.
    server_.spare_call = &call;
    return true;
  }
  // The handler has put its answer in `call.reply` or `call.failure`.
  void Answer(ServerCall& call, Instant now);
  // The same for a call with bulk handles, whose orders have to finish first.
  void AnswerWithBulk(ServerCall& call, Instant now);

  // These two take an order of any session, on the dispatch thread. The second runs a finished
  // order's callback, and sends the call's answer if that was waiting for it.
  static void StartOrder(std::unique_ptr<Order> order);
  static void ReportOrder(std::unique_ptr<Order> order, Instant now);

  // Call once the memory budget has granted a request. Returns false if it had to be refused.
  bool StartReceiving(InboundTransfer& transfer);

  // Forgets every call. Those that are running go on, marked as cancelled, and when the last of
  // them is answered `session_index` joins the ServerContext's ended sessions.
  void Close(uint32_t session_index);
  bool closed() const { return closed_index_ != kOpen; }

  ServerContext& server() const { return server_; }
  AnswerWriter& answers() { return answers_; }
  const CallSlots& slots() const { return slots_; }
  uint32_t max_message() const { return admission_.max_message(); }
  const Peer& peer() const override { return peer_; }
  bool has_active_calls() const { return admission_.has_active_calls(); }
  uint32_t active_handlers() const { return admission_.active_handlers(); }
  bool keeps_replies() const { return !kept_.empty(); }

 private:
  using Phase = ServerCall::Phase;
  using Slot = CallSlots::Slot;

  static constexpr uint32_t kOpen = UINT32_MAX;

  // If the reply is small, sends it and moves it to the call's slot, in place of the call.
  [[gnu::always_inline]] bool AnswerFromSlot(const ServerCall& call, Message& reply) {
    const uint32_t cost = KeptReplies::CostInSlot(reply);
    SharedBuf& body = BufferAccess::BodyOf(reply);
    if (cost == 0 || !answers_.SendIfSmall(call, body)) [[unlikely]]
      return false;
    Slot& slot = slots_[call.ref];
    slot.call = nullptr;
    std::construct_at(&slot.reply,
                      std::move(body));  // The slot's own is empty while it has a call.
    slot.reply_cost = cost;
    kept_.Add(server_, cost);
    return true;
  }

  void OnCall(wire::Packet::Iterator at, const Arrival& arrival);
  void OnAnyCall(wire::Packet::Iterator at, const Arrival& arrival);
  void PinIfRunning(ServerCall& call, const Arrival& arrival);
  void CountForMethod(ServerCall& call);
  void OnOtherFrames(wire::Packet packet, wire::Packet::Iterator next, const Arrival& arrival);
  void RunOnCopy(ServerCall& call, std::span<const std::byte> body);
  void RestoreCall(Slot& slot, wire::CallRef ref);
  void GiveUp(const ServerCall& call) override { EndWithVerdict(call.ref, Verdict::kStalled); }
  void OnCallPiece(const wire::Frame& frame, const Arrival& arrival);
  void OnPull(const wire::Pull& pull, const Arrival& arrival);
  void OnDone(wire::CallRef ref);
  void OnRequestWhole(ServerCall& call) override;
  void ResendAnswer(wire::CallRef ref);
  void Settle(uint64_t floor, Lender::Ending ending);

  ServerCall* Admit(Slot& slot, const wire::Call& head, uint8_t flags, size_t size,
                    const Arrival& arrival);
  Verdict CheckRoomForReply(Instant now);
  void EvictReplies(size_t most_bytes, Instant now);
  void Run(ServerCall& call);
  void RefuseIntercepted(ServerCall& call);
  void EndWithVerdict(wire::CallRef ref, Verdict verdict);
  void Vacate(Slot& slot, Lender::Ending ending = Lender::Ending::kAgreed);
  void EndCall(ServerCall& call, Lender::Ending ending);
  ServerTransfers& transfers();
  CallParts& parts() { return transfers().parts(); }

  ServerContext& server_;
  CallSlots slots_;
  Admission admission_;
  uint32_t closed_index_ = kOpen;
  KeptReplies kept_;
  AnswerWriter answers_;
  std::unique_ptr<ServerTransfers> transfers_;  // Made on demand.
  const Peer peer_;
};

}  // namespace flit::internal
