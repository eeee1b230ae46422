// Moves a client session's large requests, large replies and bulk data, in pieces.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "flit/rpc/client/client_context.h"
#include "flit/rpc/link/client_link.h"
#include "flit/rpc/rdma/borrower.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// The client drives every transfer: it sends outbound pieces and pulls inbound ones. Transfers take
// turns, on whichever link has credit. What can go by RDMA is left to the Borrower.
class ClientTransfers final : public Borrower::Owner {
 public:
  class Listener {
   public:
    // RDMA has brought the last of the call's reply.
    virtual void OnReplyRead(ClientCall& call) = 0;

   protected:
    ~Listener() = default;
  };

  enum class Progress : uint8_t { kIncomplete, kComplete, kNoMemory };

  ClientTransfers(ClientContext& client, Sender& session, SessionCounters& stats, Listener& calls)
      : client_(client), session_(session), stats_(stats), calls_(calls) {}

  bool has_pieces_to_send() const { return !uploads_.empty(); }
  bool has_pieces_to_pull() const { return !downloads_.empty(); }
  uint32_t short_downloads() const { return short_downloads_; }
  // Whether there are notices to send, or RDMA to ask for or start.
  bool has_other_work() const { return other_work_; }

  // Starting.

  void StartUpload(ClientCall& call, const ClientLink& link);
  void OnPermit(ClientCall& call, bool resend_eager);
  // Call once the memory budget has granted a reply. Returns false if the pool has no buffer.
  bool StartDownload(ClientCall& call);
  // Returns false, and starts nothing, if the call did not expose what the order names.
  bool OnOrder(ClientCall& call, const wire::Frame& frame, const ClientLink& link);

  // Sending. `usable_rails` has a bit for each link that is offered data in this burst.

  void SendOtherWork(ClientLink& link, uint32_t usable_rails, Instant now);
  void SendPieces(ClientLink& link, Instant now);
  void SendPulls(ClientLink& link);

  // Receiving.

  // The caller has checked that the piece's total is within the session's limit.
  Progress OnReplyPiece(ClientCall& call, const wire::Frame& frame, const ClientLink& link);
  void OnOrderPiece(ClientCall& call, const wire::Frame& frame);
  void OnLoan(ClientCall& call, const wire::Frame& frame, ClientLink& link, Instant now);
  // Call when a server packet was lost on the link.
  void OnGap(const ClientLink& link);
  void OnLinkDown(const ClientLink& link);

  // Null if that part of the call is not under way.
  static Transfer* Find(ClientCall& call, uint32_t part);
  // Queues again what the packet failed to deliver or fetch. Returns the number of gaps.
  uint32_t OnResolved(Transfer& transfer, uint32_t rail, const SentPacket& packet, bool lost);
  // Call for each pull that the server acknowledged but left incomplete.
  bool HasStalled(Transfer& transfer, Instant now) const;

  // Frees whatever transfers the call has. No device touches their memory afterwards, other than
  // through a reference of the PacketWriter's.
  void Stop(ClientCall& call);

  void WakeBorrower() override;

 private:
  // Tells the server that `range` has moved. An empty range announces a request sent by RDMA.
  struct Notice {
    Transfer* transfer;
    Range range;
    uint32_t rail;
  };

  void Queue(Transfer& transfer, Range range) override;
  void Tell(Transfer& transfer, Range range, uint32_t rail) override;
  void OnSent(Transfer& transfer, Range range) override;
  uint32_t OnReceived(Transfer& transfer, Range range) override;
  void OnReplyRead(Transfer& transfer) override { calls_.OnReplyRead(CallOf(transfer)); }

  void Begin(Transfer& transfer, bool by_rdma);
  void Enlist(Transfer& transfer);
  void Stop(Transfer& transfer);
  bool SendNotices(ClientLink& link, uint32_t usable_rails, Instant now);
  bool SendNotice(const Notice& notice, ClientLink& link, Instant now);
  void WritePiece(TxPacket& packet, const Transfer& transfer, Range range, ClientLink& link,
                  Instant now);
  bool Receive(Transfer& transfer, uint32_t offset, std::span<const std::byte> bytes);

  ClientContext& client_;
  Sender& session_;
  SessionCounters& stats_;
  Listener& calls_;
  IntrusiveList<Transfer> uploads_;    // Those with a piece that may be sent.
  IntrusiveList<Transfer> downloads_;  // Those with a piece to ask for.
  bool other_work_ = false;
  uint32_t short_downloads_ = 0;
  uint32_t upload_turn_ = 0;
  uint32_t download_turn_ = 0;
  MemoryBudget::Account account_;
  std::vector<Notice> notices_;
  std::unique_ptr<Borrower> borrower_;  // Made on demand.
};

// The fields of a call's frame, including the time left until its deadline.
inline wire::Call HeadOf(const ClientCall& call, Instant now) {
  return {call.ref, call.method,
          call.deadline == kNever ? wire::kNoTimeout : wire::EncodeTimeout(call.deadline - now)};
}

inline uint8_t FlagsOf(const ClientCall& call) {
  return (call.exposure() == nullptr ? 0 : wire::kHasManifest) |
         (call.has_context() ? wire::kHasContext : 0);
}

// Makes `call.reply` a buffer of `size` bytes, the application's own if that is large enough.
[[gnu::always_inline]] inline bool PrepareReply(ClientCall& call, size_t size, BufferPool& pool) {
  const Block* own = BufferAccess::BlockOf(call.reply);
  if (own == nullptr || own->capacity < size) [[likely]]
    return pool.TryAllocate(size, call.reply);
  call.reply.Resize(size, kUninitialized);
  return true;
}

}  // namespace flit::internal
