// Both ends of a scenario's calls with bulk handles. Each exposes a source and a sink of the same
// size. Its handler pulls parts of the one, fills the other in parts, and tries what it may not.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "flit/rpc/endpoint.h"
#include "flit/tests/rpc/scattered.h"
#include "flit/tests/sim/dice.h"
#include "flit/tests/sim/ledger.h"

namespace flit::testing {

class BulkPlay {
 public:
  struct Memory {
    Memory(size_t size, std::span<const size_t> segments)
        : source(size, segments), sink(size, segments) {}

    Scattered source;
    Scattered sink;
    std::vector<MemoryRegion> regions;
  };

  BulkPlay(Dice& dice, Ledger& ledger) : dice_(dice), ledger_(ledger) {}

  std::unique_ptr<Memory> Expose(uint64_t id, Endpoint& endpoint, CallOptions& options);
  // Ruins the memory at once, and watches it for a while.
  void OnCompleted(uint64_t id, std::unique_ptr<Memory> memory, bool succeeded);
  void CheckReturnedMemory(size_t keep = 0);

  // Hands the request to `reply`, either at once or when its transfers have succeeded.
  void Serve(uint64_t id, Request request, Function<void(Request)> reply);

 private:
  struct Serving;

  void Pull(uint64_t id, const Request& request, const std::shared_ptr<Serving>& serving);
  void Push(uint64_t id, const Request& request, const std::shared_ptr<Serving>& serving);
  void Trespass(uint64_t id, const Request& request, const std::shared_ptr<Serving>& serving);

  Dice& dice_;
  Ledger& ledger_;
  std::deque<std::unique_ptr<Memory>> returned_;
};

}  // namespace flit::testing
