// The server's state for one call.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "flit/base/intrusive_list.h"
#include "flit/rpc/memory/block.h"
#include "flit/rpc/memory/memory_budget.h"
#include "flit/rpc/method.h"
#include "flit/rpc/server/handler_table.h"
#include "flit/rpc/transfer/interception.h"
#include "flit/rpc/transfer/reassembly.h"
#include "flit/rpc/wire/wire.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class ServerCalls;
struct CallBulks;
struct ServerCall;

// Runs handlers. Each call that it is given must come back through one of ServerCalls' Answer
// functions.
class CallSink {
 public:
  virtual void Run(Method& method, ServerCall& call) = 0;
  // Called when a call that is watched has been cancelled.
  virtual void OnCancelled(const ServerCall& call) = 0;

 protected:
  ~CallSink() = default;
};

// What only a multi-packet request needs. It lasts until the handler has answered.
struct InboundTransfer : MemoryBudget::Reservation {
  ServerCall* call = nullptr;
  uint32_t total = 0;
  // Pieces came before there was memory for them, or the client has sent none and awaits a permit.
  bool dropped_pieces = false;
  Reassembly reassembly;
};

// What only a call with metadata, interceptors or nested calls needs.
struct ServerExtras : Interception {
  bool opens_stream = false;
  std::shared_ptr<const Lineage> lineage;
};

// One accepted call, from its first packet until both its client and its handler are done.
struct ServerCall : RequestView, ListNode {
  enum class Phase : uint8_t { kArriving, kRunning, kAnswered };

  // Gives up the request's memory.
  void DropBody() {
    if (BufferAccess::BlockOf(storage) != nullptr) storage = {};
    if (pin != nullptr) pin.reset();
  }

  // The dispatch thread and the Request's holder may clear it at the same time.
  void SetBare(bool bare) { std::atomic_ref(is_bare).store(bare, std::memory_order_relaxed); }
  ServerExtras& EnsureExtras() {
    SetBare(false);
    if (extras == nullptr) extras = std::make_unique<ServerExtras>();
    return *extras;
  }

  CallSink* sink = nullptr;
  BufferPool* reply_pool = nullptr;  // Null if replies come from the heap.
  ServerCalls* owner = nullptr;
  wire::CallRef ref;
  uint16_t reply_grant = 0;
  Phase phase = Phase::kArriving;
  // Set when the call leaves its slot. A running call then lives on, as an orphan.
  std::atomic<bool> cancelled = false;
  std::atomic<bool> is_watched = false;  // Its handler wants to hear of that.
  bool counts_for_method = false;        // It is among its Method's active calls.
  bool has_manifest = false;
  bool has_context = false;
  bool reply_has_context = false;
  // Its handler is running on the request in the receive buffer, and it holds nothing below.
  bool is_bare = false;
  bool has_lent = false;  // The client has asked to borrow some part.
  InboundTransfer* transfer = nullptr;
  // Set while the call runs. Without a manifest, the Request makes it if asked for a handle.
  std::shared_ptr<CallBulks> bulks;
  std::unique_ptr<ServerExtras> extras;  // While the call runs, it belongs to the Request's holder.
  MethodStats* stats = nullptr;

  // Where `body` lies: in a buffer of its own, or else in a receive buffer.
  SharedBuf storage;
  PacketPin pin;

  // While the call runs, these belong to whichever thread holds the Request.
  Message reply;
  absl::Status failure;
  bool is_refused = false;  // The failure is to be reported as "did not run".

  Instant started;        // Set only if `stats` is.
  size_t retained_bytes;  // Set when the call is answered.
  Instant last_pulled;    // When a large reply was last asked for.
};

}  // namespace flit::internal
