// The server's side of RDMA: lends a session's buffers to its client.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "flit/rpc/link/server_link.h"
#include "flit/rpc/rdma/queue_addresses.h"
#include "flit/rpc/rdma/rdma_context.h"

namespace flit::internal {

// The memory of one part of a call.
struct Lendable {
  SharedBuf bytes;
  uint32_t begin = 0;  // Their offset in the part.
  bool writable = false;
};

// A loan is a memory window, which is tied to one connection and allows one direction. It keeps its
// buffer until the device has said that the window's key no longer works.
class Lender {
 public:
  enum class Ending : uint8_t {
    kAgreed,  // The client has no more use for the key.
    // The client may still use the key. The window could be bound anew by then, under the same key
    // at worst, so the connection is closed.
    kForced,
  };
  static constexpr uint32_t kAllParts = UINT32_MAX;

  class Listener {
   public:
    // Called when a recalled loan's key no longer works.
    virtual void OnLoanEnded(wire::CallRef call, uint32_t part) = 0;

   protected:
    ~Listener() = default;
  };

  Lender(RdmaContext& context, Listener& listener) : context_(context), listener_(listener) {}
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;

  // Answers a Borrow frame, perhaps only once the connection and the window are ready.
  void Lend(const wire::Borrow& borrow, const QueueAddresses& addresses, Lendable lendable,
            ServerLink& link, Instant now);
  static void Decline(const wire::Borrow& borrow, std::string_view client_address,
                      wire::LoanAnswer answer, ServerLink& link);
  bool empty() const { return loans_.empty(); }
  // Tells the client if its pace has changed.
  void Repace(wire::CallRef call, uint32_t part);

  // Ends the loans of a part that has arrived whole. Returns true if nobody can write to it any
  // more; otherwise the listener is told as each loan ends.
  bool Recall(wire::CallRef call, uint32_t part);
  // Ends loans without telling the listener. End every loan before destroying the lender.
  void Forget(wire::CallRef call, uint32_t part, Ending ending);

 private:
  class Loan;

  RdmaConnection* Meet(const QueueAddresses& addresses, ServerLink& link, Instant now);
  std::vector<Loan*> LoansOf(wire::CallRef call, uint32_t part) const;

  RdmaContext& context_;
  Listener& listener_;
  std::vector<Loan*> loans_;
};

}  // namespace flit::internal
