#pragma once

#include <memory>
#include <vector>

#include "flit/base/exception_barrier.h"
#include "flit/base/log.h"
#include "flit/base/timers.h"
#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/handshake/secrets.h"
#include "flit/rpc/link/rail.h"
#include "flit/rpc/memory/buffer_pool.h"
#include "flit/rpc/memory/registration_cache.h"
#include "flit/rpc/options.h"
#include "flit/rpc/rdma/rdma_connections.h"
#include "flit/rpc/stats.h"
#include "flit/transport/rail_set.h"

namespace flit::internal {

// When a burst of packets came, and on which rail.
struct BurstTime {
  Instant now;
  // The burst arrived no earlier than this. Since then, it may have been waiting for this host
  // rather than crossing the network.
  Instant earliest;
  Rail* rail = nullptr;
};

// What an endpoint's client and server halves share.
struct Context {
  Context(const EndpointOptions& endpoint_options, RailSet& devices, RegistrationCache& registered,
          BufferPool& buffers);

  // The rail on which a session reaches the `address`th of its addresses.
  Rail& RailFor(size_t address) {
    const size_t index = address % (further_rails.size() + 1);
    return index == 0 ? first_rail : *further_rails[index - 1];
  }
  template <typename Visit>
  void ForEachRail(Visit visit) {
    visit(first_rail);
    for (const std::unique_ptr<Rail>& rail : further_rails) visit(*rail);
  }

  const EndpointOptions options;
  Transport& transport;  // The first rail's, which has the clock.
  const uint32_t max_packet;
  const std::unique_ptr<Crypto> crypto;  // Null without keys.
  const uint32_t tag_bytes;
  bool has_rdma = false;  // On some rail.
  BufferPool& pool;
  RegistrationCache& registrations;
  EndpointStats stats;
  Log log;
  ExceptionBarrier barrier{log, transport};
  Secrets secrets;
  TimerQueue timers;
  RdmaConnections rdma;
  std::vector<std::unique_ptr<Rail>> further_rails;
  Rail first_rail;
};

}  // namespace flit::internal
