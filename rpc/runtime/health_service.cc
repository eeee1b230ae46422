#include "flit/rpc/runtime/health_service.h"

#include "flit/rpc/request.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

void ServeHealth(ServerContext& server, const ServerStanding& standing, uint16_t thread) {
  server.handlers.AddBuiltIn(kHealthMethod, [&server, &standing, thread](Request request) {
    const wire::Health health = {standing.instance, thread, standing.threads,
                                 (standing.serving && !server.starting ? wire::kServing : 0) |
                                     (standing.single_port ? wire::kOnOnePort : 0)};
    MsgBuf reply = request.Copy(std::as_bytes(std::span(&health, 1)));
    std::move(request).Reply(std::move(reply));
  });
}

}  // namespace flit::internal
