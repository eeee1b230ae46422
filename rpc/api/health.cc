// Implements ReadHealth.
#include "flit/rpc/health.h"

#include "flit/rpc/api/check_options.h"
#include "flit/rpc/wire/wire.h"

namespace flit {

absl::StatusOr<Health> ReadHealth(const absl::StatusOr<MsgBuf>& reply) {
  namespace wire = internal::wire;
  if (!reply.ok()) return reply.status();
  const auto health = reply->size() >= sizeof(wire::Health)
                          ? wire::Load<wire::Health>(reply->data())
                          : wire::Health();
  if (health.thread >= health.threads || health.threads > internal::kMostThreads)
    return absl::InternalError("the answer to a health check is malformed");
  return Health{.serving = (health.flags & wire::kServing) != 0,
                .thread = health.thread,
                .threads = health.threads,
                .single_port = (health.flags & wire::kOnOnePort) != 0,
                .instance = health.instance};
}

}  // namespace flit
