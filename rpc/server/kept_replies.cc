#include "flit/rpc/server/kept_replies.h"

namespace flit::internal {

// A small slice can keep a large buffer alive. So a small reply is copied out, and for a larger one
// this returns the size of the buffers that only it keeps alive.
size_t KeptReplies::Compact(Message& reply, const Block* request, BufferPool& pool) {
  if (reply.size() <= kNeverEvicted) {
    MsgBuf copy = pool.Allocate(reply.size());
    CopyBytes(reply.prefix(), copy.data());
    CopyBytes(reply.body(), copy.data() + reply.prefix().size());
    reply = std::move(copy);
    return reply.size();
  }
  const auto kept_alive = [request](const SharedBuf& part) {
    const Block* block = BufferAccess::BlockOf(part);
    const bool ours = block != nullptr &&
                      (block == request || block->references.load(std::memory_order_relaxed) == 1);
    return ours ? block->capacity : part.size();
  };
  return kept_alive(reply.prefix()) + kept_alive(reply.body());
}

// At twice the limit the reply would be evicted, so it is better not to run the call.
bool KeptReplies::IsServedWhenFull(const ServerContext& server) const {
  constexpr size_t kModestBytes = 16 * 1024;
  return bytes_ <= kModestBytes && server.retained_bytes / 2 < server.limits.retained_bytes;
}

bool KeptReplies::OvershootsLimits(const ServerContext& server, const ServerCall& call) const {
  const Limits& limits = server.limits;
  return (bytes_ - call.retained_bytes) / 2 >= limits.retained_bytes_per_session ||
         (server.retained_bytes - call.retained_bytes) / 2 >= limits.retained_bytes;
}

void KeptReplies::MarkWanted(ServerContext& server, ServerCall& call, Instant now) {
  call.Unlink();
  call.last_pulled = now;
  server.large_replies.PushBack(call);
}

const ServerCall* KeptReplies::NextToEvict(const ServerContext& server, size_t most_bytes,
                                           Instant now) {
  const ServerCall* oldest = server.large_replies.front();
  const bool unwanted =
      oldest != nullptr && oldest->last_pulled < now - server.options.peer_timeout;
  return unwanted && server.retained_bytes > most_bytes ? oldest : nullptr;
}

}  // namespace flit::internal
