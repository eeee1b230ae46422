// Routes frames about a call's parts (its request, its reply and its handler's orders) to the right
// part.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/rpc/rdma/lender.h"
#include "flit/rpc/server/call_slots.h"
#include "flit/rpc/server/orders.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

class CallParts final : public Lender::Listener {
 public:
  class Owner {
   public:
    // Called when a request has wholly arrived, and the client can no longer write to it.
    virtual void OnRequestWhole(ServerCall& call) = 0;

   protected:
    ~Owner() = default;
  };

  CallParts(ServerContext& server, CallSlots& slots, AnswerWriter& answers, Owner& owner)
      : server_(server), slots_(slots), answers_(answers), owner_(owner) {}

  Orders& orders() { return orders_; }
  bool empty() const { return orders_.empty() && lender_.empty(); }
  // Whether any part has moved since the previous call.
  bool TakeProgress() { return std::exchange(progressed_, false); }

  // For kOrderPiece, kOrderPull, kMoved and kBorrow.
  void OnFrame(const wire::Frame& frame, ServerLink& link, Instant now);
  // Finishes an inbound part that has all its bytes, as soon as its loans have ended.
  void FinishIfWhole(ServerCall& call, uint32_t part);
  // Ends the loans and fails the orders of a call that is leaving its slot.
  void Drop(ServerCall& call, Lender::Ending ending);

 private:
  // These three return false if the frame is malformed.
  bool OnOrderPiece(ServerCall& call, const wire::Frame& frame);
  bool OnOrderPull(ServerCall& call, const wire::Frame& frame, ServerLink& link);
  bool OnMoved(ServerCall& call, const wire::Frame& frame, Instant now);
  void OnBorrow(ServerCall* call, const wire::Frame& frame, ServerLink& link, Instant now);
  void OnLoanEnded(wire::CallRef ref, uint32_t part) override;

  ServerContext& server_;
  CallSlots& slots_;
  AnswerWriter& answers_;
  Owner& owner_;
  Lender lender_{server_.rdma, *this};
  Orders orders_{server_, answers_, lender_};
  bool progressed_ = false;
};

}  // namespace flit::internal
