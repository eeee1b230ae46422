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

// Lends one server session's buffers to its client, for RDMA. A loan is a memory window, which
// answers to one connection and allows one direction. It keeps its buffer until the device has said
// that the key is dead.
class Lender {
 public:
  // How a loan ends.
  enum class Ending : uint8_t {
    kAgreed,  // The client has no more use for the key.
    // It may go on using it. The window could be bound anew by then, under the same key at worst,
    // so the connection is closed.
    kForced,
  };
  static constexpr uint32_t kAllParts = UINT32_MAX;

  class Listener {
   public:
    // A recalled loan's key is dead.
    virtual void OnLoanEnded(wire::CallRef call, uint32_t part) = 0;

   protected:
    ~Listener() = default;
  };

  Lender(RdmaContext& context, Listener& listener) : context_(context), listener_(listener) {}
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;

  // The answer may go later.
  void Lend(const wire::Borrow& borrow, const QueueAddresses& addresses, Lendable lendable,
            ServerLink& link, Instant now);
  static void Decline(const wire::Borrow& borrow, std::string_view client_address,
                      wire::LoanAnswer answer, ServerLink& link);
  // Tells the client if its pace has changed.
  void Repace(wire::CallRef call, uint32_t part);

  // For a part that has arrived whole. Returns true if nobody can write to it any more; otherwise
  // the listener is told as each loan ends.
  bool Recall(wire::CallRef call, uint32_t part);
  // For one that is of no more interest. Do this for all before destroying the lender.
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
