// What an endpoint shares with the other dispatch threads of its server.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "flit/base/environment.h"
#include "flit/rpc/runtime/worker_pool.h"

namespace flit::internal {

// What a health check reports. An endpoint outside any Server has one to itself.
struct ServerStanding {
  const uint16_t threads = 1;
  const bool single_port = false;
  const uint64_t instance = RandomNumber();
  std::atomic<bool> serving = true;
};

struct Shard {
  std::shared_ptr<WorkerPool> workers;
  std::shared_ptr<ServerStanding> standing;
  uint16_t thread = 0;
};

}  // namespace flit::internal
