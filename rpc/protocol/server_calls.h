#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "flit/rpc/protocol/server_context.h"
#include "flit/rpc/protocol/server_link.h"
#include "flit/rpc/protocol/verdict.h"

namespace flit::internal {

// The calls of one session, at the server. A call runs only when its number is higher than any
// that its slot has seen and no lower than the settled floor, which is what makes it run at most
// once. Its answer is kept until the client has it.
class ServerCalls {
 public:
  // The packet whose frames are being handled.
  struct Arrival {
    const RxPacket& packet;
    bool pinnable;
    uint16_t reply_grant;
    Instant now;
  };

  ServerCalls(ServerContext& server, ServerLink& link, const wire::Parameters& agreed, Peer peer)
      : server_(server),
        stats_(server.endpoint.stats),
        link_(link),
        window_(agreed.window),
        max_message_(agreed.max_message),
        peer_(std::move(peer)) {}

  void OnFrames(const wire::Packet& packet, const Arrival& arrival);

  // The handler has put its answer in `call.reply` or `call.failure`.
  void Answer(ServerCall& call, Instant now);

  // Call once the memory budget has granted a request. Returns false if it had to be refused.
  bool StartReceiving(InboundTransfer& transfer);

  // Whether requests hold memory and none has received a byte since the previous check.
  bool CheckStalled();
  void RefuseArrivingCalls();

  // Forgets every call. Those running go on as orphans.
  void DropAll();

  const Peer& peer() const { return peer_; }
  bool has_arriving_calls() const { return !arriving_.empty(); }
  bool has_active_calls() const { return active_ != 0; }
  bool retains_replies() const { return retained_bytes_ != 0; }

 private:
  struct Slot {
    uint64_t number = 0;  // The highest seen.
    ServerCall* call = nullptr;
    MethodId method = 0;
    Verdict verdict = Verdict::kNone;
  };

  void OnCall(const wire::Frame& frame, const Arrival& arrival);
  void OnCallPiece(const wire::Frame& frame, const Arrival& arrival);
  void OnPull(const wire::Pull& pull, Instant now);
  void OnDone(wire::CallRef ref);
  void OnSettled(uint64_t floor);

  Slot* Reach(wire::CallRef ref);
  Slot* Current(wire::CallRef ref);
  ServerCall* Admit(Slot& slot, const wire::Call& head, size_t size, const Arrival& arrival);
  Verdict Judge(MethodId method, size_t size, Instant now);
  Verdict JudgeRetention(Instant now);
  void Run(ServerCall& call);

  void Repeat(wire::CallRef ref);
  void SendAnswer(ServerCall& call);
  bool SendPiece(const ServerCall& call, Range range);
  void SendFailure(wire::CallRef ref, const absl::Status& status, uint8_t flags);
  void SendVerdict(wire::CallRef ref, const Slot& slot);
  void SendPermit(const InboundTransfer& transfer);

  void Conclude(wire::CallRef ref, Verdict verdict);
  void Vacate(Slot& slot);
  void Deactivate(ServerCall& call);
  bool RetainLargeReply(ServerCall& call, Instant now);
  void EvictReplies(size_t down_to, Instant pulled_before);

  ServerContext& server_;
  EndpointStats& stats_;
  ServerLink& link_;
  std::vector<Slot> slots_;
  uint64_t floor_ = 1;
  const uint32_t window_;
  const uint32_t max_message_;
  uint32_t active_ = 0;
  bool progressed_ = false;
  size_t retained_bytes_ = 0;
  IntrusiveList<ServerCall> arriving_;
  MemoryBudget::Account account_;
  const Peer peer_;
};

}  // namespace flit::internal
