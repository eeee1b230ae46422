#pragma once

#include <memory>

#include "flit/apps/pm/client/pipe.h"
#include "flit/apps/pm/rdma/lane.h"
#include "flit/rpc/endpoint.h"

namespace flit::pm::internal {

// A pipe on an RDMA path, which sends through `calls` whatever `lane` cannot carry. It fails if the
// lane does, or completes nothing for `timeout`.
std::shared_ptr<Pipe> NewRdmaPipe(Endpoint& endpoint, Path path, std::unique_ptr<Lane> lane,
                                  std::shared_ptr<Pipe> calls, Duration timeout);

}  // namespace flit::pm::internal
