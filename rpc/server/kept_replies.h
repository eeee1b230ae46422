// Accounts for the memory of the replies that a session keeps until its client has them.
#pragma once

#include <cstddef>

#include "flit/rpc/server/server_context.h"
#include "flit/rpc/server/verdict.h"

namespace flit::internal {

// A reply is kept so that it can be sent again without running its handler again. At the limits on
// that memory, new calls are refused, and large replies that nobody asks for are evicted.
class KeptReplies {
 public:
  bool empty() const { return bytes_ == 0; }

  // Starts counting the call's reply. `request` is the request's own buffer, if it had one. Returns
  // whether the reply is large enough to be evicted.
  [[gnu::always_inline]] bool Keep(ServerContext& server, ServerCall& call, const Block* request,
                                   Instant now) {
    size_t bytes = CapacityOf(call.reply.prefix()) + CapacityOf(call.reply.body());
    if (bytes > kNeverEvicted) [[unlikely]]
      bytes = Compact(call.reply, request, server.pool);
    call.retained_bytes = sizeof(call) + bytes;
    Add(server, call.retained_bytes);
    server.replies_wanted_at = now;
    return bytes > kNeverEvicted;
  }

  // What `reply` would count if its slot kept it without its call. Zero if it is not that simple.
  static uint32_t CostInSlot(const Message& reply) {
    const size_t capacity = CapacityOf(reply.body());
    return Usually(capacity <= kNeverEvicted) &&
                   Usually(BufferAccess::BlockOf(reply.prefix()) == nullptr)
               ? sizeof(Block) + capacity
               : 0;
  }

  void Add(ServerContext& server, size_t bytes) {
    bytes_ += bytes;
    server.retained_bytes += bytes;
  }
  void Forget(ServerContext& server, size_t bytes) {
    bytes_ -= bytes;
    server.retained_bytes -= bytes;
  }

  bool IsSessionFull(const ServerContext& server) const {
    return bytes_ >= server.limits.retained_bytes_per_session;
  }
  static bool IsEndpointFull(const ServerContext& server) {
    return server.retained_bytes >= server.limits.retained_bytes;
  }
  // Whether this session keeps so little that it is served even though the endpoint is full.
  bool IsServedWhenFull(const ServerContext& server) const;
  // Calls accepted before a limit was reached may overshoot it. This tests for twice the limit.
  bool OvershootsLimits(const ServerContext& server, const ServerCall& call) const;

  // The client has asked for a large reply, which makes it the last to be evicted.
  static void MarkWanted(ServerContext& server, ServerCall& call, Instant now);
  // The endpoint's next reply to evict, in order to keep no more than `most_bytes`; or null.
  static const ServerCall* NextToEvict(const ServerContext& server, size_t most_bytes, Instant now);

 private:
  // Replies this small are never evicted, since the window already bounds their number.
  static constexpr size_t kNeverEvicted = 1024;

  static size_t CapacityOf(const SharedBuf& part) {
    const Block* block = BufferAccess::BlockOf(part);
    return block == nullptr ? 0 : block->capacity;
  }
  static size_t Compact(Message& reply, const Block* request, BufferPool& pool);

  size_t bytes_ = 0;
};

}  // namespace flit::internal
