// What an endpoint's borrowers and lenders share.
#pragma once

#include "flit/base/log.h"
#include "flit/rpc/memory/buffer_pool.h"
#include "flit/rpc/memory/registration_cache.h"
#include "flit/rpc/rdma/rdma_connections.h"

namespace flit::internal {

struct RdmaContext {
  RdmaConnections connections;
  RegistrationCache& registrations;
  BufferPool& pool;
  EndpointStats& stats;
  Log& log;
  const Duration peer_timeout;
};

}  // namespace flit::internal
