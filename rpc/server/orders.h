// The unfinished orders of one server session.
#pragma once

#include <memory>

#include "flit/rpc/rdma/lender.h"
#include "flit/rpc/server/answer_writer.h"
#include "flit/rpc/server/order.h"
#include "flit/rpc/server/server_context.h"

namespace flit::internal {

absl::Status CallerHasGone();

// The server only says what it wants. The client then sends or pulls the bytes as it does those of
// a message, and asks again if it may have missed an order. A finished order waits in the
// ServerContext for its callback to run.
class Orders {
 public:
  Orders(ServerContext& server, AnswerWriter& answers, Lender& lender)
      : server_(server), answers_(answers), lender_(lender) {}

  // Returns false if the order has finished at once: it is invalid, or its bytes came in the call.
  bool Start(std::unique_ptr<Order> order);

  bool empty() const { return ordering_.empty(); }
  // Null unless the client has been told of the order and it has not finished.
  static Order* Find(const ServerCall& call, uint32_t part);

  void Resend(const CallBulks& bulks);
  // Tells the client that an order which it asked about is gone.
  void SendWithdrawal(wire::CallRef call, uint32_t part);
  static void SendPieces(const Order& order, const wire::PartRange& range, ServerLink& link);

  void Finish(Order& order);
  void FailAll(CallBulks& bulks, const absl::Status& status);
  void FailAll(const absl::Status& status);

 private:
  void Send(const Order& order);

  ServerContext& server_;
  AnswerWriter& answers_;
  Lender& lender_;
  IntrusiveList<CallBulks> ordering_;  // The calls that have unfinished orders.
};

}  // namespace flit::internal
