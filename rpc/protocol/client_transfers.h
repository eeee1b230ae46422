#pragma once

#include <cstdint>
#include <span>

#include "flit/rpc/protocol/client_context.h"
#include "flit/rpc/protocol/client_link.h"

namespace flit::internal {

// The multi-packet requests and replies of one client session. The client drives both: it sends
// pieces of the one, and asks for pieces of the other. Calls take turns.
class ClientTransfers {
 public:
  enum class Progress : uint8_t { kIncomplete, kComplete, kNoMemory };

  ClientTransfers(ClientContext& client, SessionStats& stats) : client_(client), stats_(stats) {}

  bool has_pieces_to_send() const { return !uploads_.empty(); }
  bool has_pieces_to_pull() const { return !downloads_.empty(); }

  void StartUpload(ClientCall& call);
  void OnPermit(ClientCall& call, bool resend_eager);
  void SendPieces(ClientLink& link, Instant now);

  // `total` is within the session's limit.
  Progress OnReplyPiece(ClientCall& call, uint32_t total, uint32_t offset,
                        std::span<const std::byte> bytes);
  // Call once the memory budget has granted a reply. Returns false if the pool has no buffer.
  bool StartDownload(ClientCall& call);
  void SendPulls(ClientLink& link);

  // Queues again what the packet's piece or pull did not achieve. Returns how many gaps there were.
  uint32_t OnResolved(ClientCall& call, const SentPacket& packet, bool lost);

  // Call for each pull that the server acknowledged but left incomplete.
  bool HasStalled(Download& download, Instant now) const;

  // Frees whatever transfer the call has.
  void Stop(ClientCall& call);

 private:
  static uint32_t SendableEnd(const Upload& upload);
  static bool HasSendable(const Upload& upload);
  void Enlist(ClientCall& call);

  ClientContext& client_;
  SessionStats& stats_;
  IntrusiveList<ClientCall> uploads_;    // With a piece that may be sent.
  IntrusiveList<ClientCall> downloads_;  // With a piece to ask for.
  uint32_t upload_turn_ = 0;
  uint32_t download_turn_ = 0;
  MemoryBudget::Account account_;
};

// What is left of the call's time, for the server.
inline wire::Call HeadOf(const ClientCall& call, Instant now) {
  return {call.ref, call.method,
          call.deadline == kNever ? wire::kNoTimeout : wire::EncodeTimeout(call.deadline - now)};
}

// Makes `call.reply` a buffer of `size` bytes, the application's own if that is large enough.
[[gnu::always_inline]] inline bool PrepareReply(ClientCall& call, size_t size, BufferPool& pool) {
  const Block* own = BufferAccess::BlockOf(call.reply);
  if (own == nullptr || own->capacity < size) [[likely]]
    return pool.TryAllocate(size, call.reply);
  call.reply.Resize(size);
  return true;
}

}  // namespace flit::internal
