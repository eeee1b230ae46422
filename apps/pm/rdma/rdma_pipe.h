// The Pipe of an RDMA path. It sends through `calls` whatever `lane` cannot carry, and fails if the
// lane fails or completes nothing for `timeout`.
#pragma once

#include <memory>

#include "flit/apps/pm/client/pipe.h"
#include "flit/apps/pm/rdma/lane.h"
#include "flit/rpc/endpoint.h"

namespace flit::pm::internal {

std::shared_ptr<Pipe> NewRdmaPipe(Endpoint& endpoint, Path path, std::unique_ptr<Lane> lane,
                                  std::shared_ptr<Pipe> calls, Duration timeout);

}  // namespace flit::pm::internal
