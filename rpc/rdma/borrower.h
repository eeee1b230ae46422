// The client's side of RDMA: moves a session's transfers by borrowing the server's buffers.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>

#include "flit/rpc/link/client_link.h"
#include "flit/rpc/rdma/rdma_context.h"
#include "flit/rpc/transfer/transfer.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

class Borrower;

// One transfer's use of RDMA on one rail.
struct Borrowing final : RdmaUser {
  enum class Stage : uint8_t { kIdle, kAsked, kLent };

  struct Chunk {
    uint64_t work = 0;
    Range range;
    Covering covering;
    MsgBuf staging;  // Holds a copy of segments that are too small to move one by one.
  };

  Borrowing(Borrower& owner, Rendezvous& of, const ClientLink& link)
      : borrower(owner), rendezvous(of), rail(link.rail()), session_rail(link.session_rail()) {}

  void OnConnectionChanged(Instant now) override;

  Borrower& borrower;
  Rendezvous& rendezvous;
  Rail& rail;
  const uint32_t session_rail;
  Stage stage = Stage::kIdle;
  int strikes = 0;  // Weighted count of failures since a chunk last completed.
  wire::Loan loan;
  std::deque<Chunk> chunks;  // Under way.
  // The bytes of `chunks`, and of finished writes whose notices are not yet acknowledged.
  uint32_t in_flight = 0;
};

// What a transfer has to move by RDMA.
struct Rendezvous : ListNode {
  explicit Rendezvous(Transfer& of) : transfer(of) {}

  Transfer& transfer;
  RangeSet todo;
  uint32_t refused_rails = 0;
  bool active = false;
  Instant told_at{};
  std::array<std::unique_ptr<Borrowing>, kMostRails> rails;
};

// Writes or reads each borrowed buffer in chunks. Only the client starts work, so none of its own
// memory ever has a remote key. After a fault it borrows again, on a new connection. Whatever RDMA
// cannot move is left to datagrams.
class Borrower {
 public:
  // Whoever owns the transfers, and moves them by datagrams.
  class Owner {
   public:
    static constexpr uint32_t kOnLead = kMostRails;

    // Leaves a range to datagrams.
    virtual void Queue(Transfer& transfer, Range range) = 0;
    // Tells the server, reliably, that a range has been moved. The notice of a write follows it on
    // its own rail, so that each rail keeps its own pace. Others go kOnLead.
    virtual void Tell(Transfer& transfer, Range range, uint32_t rail) = 0;
    virtual void OnSent(Transfer& transfer, Range range) = 0;
    // Returns how many of the bytes are new.
    virtual uint32_t OnReceived(Transfer& transfer, Range range) = 0;
    // RDMA has brought the last of a reply.
    virtual void OnReplyRead(Transfer& transfer) = 0;
    // Asks for Advance to be called soon.
    virtual void WakeBorrower() = 0;

   protected:
    ~Owner() = default;
  };

  Borrower(RdmaContext& context, Owner& transfers)
      : context_(context), rdma_(context.connections), transfers_(transfers) {}

  void Start(Transfer& transfer);
  void OnPermit(Rendezvous& rendezvous);
  // Ends a transfer's use of RDMA. Stopping work that is under way closes its connection.
  void End(Rendezvous& rendezvous);

  // Asks for loans and starts chunks. Returns false if the link's device held something up.
  bool Advance(ClientLink& link, uint32_t usable_rails, Instant now);

  void OnLoan(Rendezvous& rendezvous, const wire::Frame& frame, ClientLink& link, Instant now);
  void OnNoticeResolved(Rendezvous& rendezvous, uint32_t rail, Range range);
  // May complete the call.
  void OnConnectionChanged(Borrowing& borrowing, Instant now);
  // Asks again for loans on this rail, after a Borrow or Loan frame may have been lost.
  void AskAgain(uint32_t rail);
  void LeaveRail(uint32_t rail);

 private:
  enum class Step : uint8_t { kDone, kBlocked, kRefused };

  void Activate();
  void Deactivate(Rendezvous& rendezvous);
  void LeaveToDatagrams(Rendezvous& rendezvous);
  Step Advance(Rendezvous& rendezvous, ClientLink& link, Instant now);
  Step Ask(Borrowing& borrowing, ClientLink& link, Instant now);
  void Accept(Borrowing& borrowing, const wire::Loan& loan);
  Step StartChunks(Borrowing& borrowing, ClientLink& link, Instant now);
  absl::StatusOr<std::span<std::byte>> Prepare(Borrowing& borrowing, Borrowing::Chunk& chunk);
  void Finish(Borrowing& borrowing, const Borrowing::Chunk& chunk, Instant now);
  void Reset(Borrowing& borrowing);

  RdmaContext& context_;
  RdmaConnections& rdma_;
  Owner& transfers_;
  IntrusiveList<Rendezvous> waiting_;
  IntrusiveList<Rendezvous> active_;
  uint32_t active_count_ = 0;
};

}  // namespace flit::internal
