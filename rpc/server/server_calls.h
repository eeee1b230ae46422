#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "flit/rpc/link/server_link.h"
#include "flit/rpc/rdma/lender.h"
#include "flit/rpc/server/server_context.h"
#include "flit/rpc/server/verdict.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// Has CheckStalled called at intervals, for as long as there are transfers.
class TransferWatch {
 public:
  virtual void WatchTransfers() = 0;

 protected:
  ~TransferWatch() = default;
};

// The calls of one session, at the server. A call runs only when its number is higher than any
// that its slot has seen and no lower than the settled floor, which is what makes it run at most
// once. Its answer is kept until the client has it. Pulled bytes and loans go back on the link
// that asked for them, and all else on the one that leads.
class ServerCalls {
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
              const wire::Parameters& agreed, Peer peer)
      : server_(server),
        stats_(server.endpoint.stats),
        session_(session),
        lead_(&link),
        window_(agreed.window),
        max_message_(agreed.max_message),
        uses_rdma_((agreed.features & wire::kUsesRdma) != 0),
        rendezvous_bytes_(
            std::min(server.endpoint.options.rdma.rendezvous_bytes, kMaxMessageBytes)),
        peer_(std::move(peer)) {}

  void OnFrames(const wire::Packet& packet, const Arrival& arrival);

  // The handler has put its answer in `call.reply` or `call.failure`.
  void Answer(ServerCall& call, Instant now);
  // The same for a call with bulk handles, whose orders have to finish first.
  void AnswerWithBulk(ServerCall& call, Instant now);

  ServerLink& lead() const { return *lead_; }
  void SetLead(ServerLink& link) { lead_ = &link; }

  // Call once the memory budget has granted a request. Returns false if it had to be refused.
  bool StartReceiving(InboundTransfer& transfer);

  // Whether requests or orders hold memory, and none has moved since the previous check.
  bool CheckStalled();
  void GiveUpTransfers();

  // Forgets every call. Those running go on as orphans.
  void DropAll();

  const Peer& peer() const { return peer_; }
  bool has_arriving_calls() const { return !arriving_.empty(); }
  bool has_orders() const { return orders_ != nullptr && !orders_->empty(); }
  bool has_active_calls() const { return active_ != 0; }
  bool retains_replies() const { return retained_bytes_ != 0; }

  // For Orders and Lender.
  Orders& orders();
  void OnOrderStarted();
  void OnLoansEnded(wire::CallRef ref, uint32_t part);
  void ForgetLoans(const ServerCall& call, uint32_t part, Lender::Ending ending);

 private:
  using Phase = ServerCall::Phase;

  struct Slot {
    uint64_t number = 0;  // The highest seen.
    ServerCall* call = nullptr;
    MethodId method = 0;
    Verdict verdict = Verdict::kNone;
  };

  void OnCall(const wire::Frame& frame, const Arrival& arrival);
  void OnCallPiece(const wire::Frame& frame, const Arrival& arrival);
  void OnDone(wire::CallRef ref);
  void OnSettled(uint64_t floor, Lender::Ending ending);

  // In server_parts.cc. Those that take a frame return false if it is malformed.
  bool OpenManifest(ServerCall& call);
  void OnPartFrame(const wire::Frame& frame, const Arrival& arrival);
  bool OnOrderPiece(ServerCall& call, const wire::Frame& frame);
  bool OnOrderPull(ServerCall& call, const wire::Frame& frame, ServerLink& link);
  bool OnMoved(ServerCall& call, const wire::Frame& frame, Instant now);
  void OnBorrow(ServerCall* call, const wire::Frame& frame, const Arrival& arrival);
  void FinishIfWhole(ServerCall& call, uint32_t part);
  void DropParts(ServerCall& call, Lender::Ending ending);

  Slot* Reach(wire::CallRef ref);
  Slot* Current(wire::CallRef ref);
  ServerCall* Admit(Slot& slot, const wire::Call& head, uint8_t flags, size_t size,
                    const Arrival& arrival);
  Verdict Judge(MethodId method, size_t size, Instant now);
  void Run(ServerCall& call);
  void RunReassembled(ServerCall& call);
  void Conclude(wire::CallRef ref, Verdict verdict);
  void Vacate(Slot& slot, Lender::Ending ending = Lender::Ending::kAgreed);
  void Deactivate(ServerCall& call);

  // In server_replies.cc.
  bool RetainLargeReply(ServerCall& call, Instant now);
  void EvictReplies(size_t down_to, Instant pulled_before);
  Verdict JudgeRetention(Instant now);
  void OnPull(const wire::Pull& pull, const Arrival& arrival);
  void MarkPulled(ServerCall& call, Instant now);
  void Repeat(wire::CallRef ref);
  void SendAnswer(ServerCall& call);
  void SendFirstPiece(const ServerCall& call);
  static bool SendPiece(const ServerCall& call, Range range, ServerLink& link, uint8_t flags = 0);
  void SendFailure(wire::CallRef ref, const absl::Status& status, uint8_t flags);
  void SendVerdict(wire::CallRef ref, const Slot& slot);
  void SendPermit(const InboundTransfer& transfer);

  ServerContext& server_;
  EndpointStats& stats_;
  TransferWatch& session_;
  ServerLink* lead_;
  std::vector<Slot> slots_;
  uint64_t floor_ = 1;
  const uint32_t window_;
  const uint32_t max_message_;
  const bool uses_rdma_;
  const uint32_t rendezvous_bytes_;
  uint32_t active_ = 0;
  bool progressed_ = false;
  size_t retained_bytes_ = 0;
  IntrusiveList<ServerCall> arriving_;
  MemoryBudget::Account account_;
  // Both are made on demand.
  std::unique_ptr<Orders> orders_;
  std::unique_ptr<Lender> lender_;
  const Peer peer_;
};

[[gnu::always_inline]] inline void ServerCalls::Deactivate(ServerCall& call) {
  --active_;
  --server_.active_calls;
  call.DropBody();
  if (call.transfer != nullptr) [[unlikely]] {
    server_.memory.Release(*call.transfer);
    server_.transfers.Delete(std::exchange(call.transfer, nullptr));
  }
}

}  // namespace flit::internal
