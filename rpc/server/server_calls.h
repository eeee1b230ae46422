// The calls of one server session, from their first packet until the client has their answer.
// OnCall is where a duplicate call is dropped or answered again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "flit/rpc/server/admission.h"
#include "flit/rpc/server/answer_writer.h"
#include "flit/rpc/server/call_parts.h"
#include "flit/rpc/server/call_slots.h"
#include "flit/rpc/server/kept_replies.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// Has ServerCalls::CheckStalled called at intervals, for as long as there are transfers.
class TransferWatch {
 public:
  virtual void WatchTransfers() = 0;

 protected:
  ~TransferWatch() = default;
};

// Moves each call through its phases:
//
//   CallSlots and Admission accept it --> kArriving --whole--> kRunning --answer--> kAnswered
//
// It is freed when it leaves its slot: at the slot's next call, at a Done or Settled frame, or with
// the session. One that leaves while it runs is marked cancelled, and freed when it is answered.
class ServerCalls final : public CallParts::Owner {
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

  ServerCalls(ServerContext& server, TransferWatch& session, ServerLink& link,
              const wire::Parameters& agreed, Peer peer);

  void OnFrames(const wire::Packet& packet, const Arrival& arrival);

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

  // Whether requests or orders hold memory, and none has moved since the previous check.
  bool CheckStalled();
  void GiveUpTransfers();

  // Forgets every call. Those that are running go on, marked as cancelled.
  void DropAll() { Settle(UINT64_MAX, Lender::Ending::kForced); }

  AnswerWriter& answers() { return answers_; }
  const Peer& peer() const { return peer_; }
  bool has_arriving_calls() const { return !arriving_.empty(); }
  bool has_orders() const { return parts_ != nullptr && !parts_->orders().empty(); }
  bool has_active_calls() const { return admission_.has_active_calls(); }
  bool keeps_replies() const { return !kept_.empty(); }

 private:
  using Phase = ServerCall::Phase;
  using Slot = CallSlots::Slot;

  void OnCall(const wire::Frame& frame, const Arrival& arrival);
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
  bool OpenManifest(ServerCall& call);
  void EndWithVerdict(wire::CallRef ref, Verdict verdict);
  void Vacate(Slot& slot, Lender::Ending ending = Lender::Ending::kAgreed);
  CallParts& parts();

  ServerContext& server_;
  TransferWatch& session_;
  CallSlots slots_;
  Admission admission_;
  bool progressed_ = false;
  KeptReplies kept_;
  AnswerWriter answers_;
  IntrusiveList<ServerCall> arriving_;
  MemoryBudget::Account account_;
  std::unique_ptr<CallParts> parts_;  // Made on demand.
  const Peer peer_;
};

}  // namespace flit::internal
