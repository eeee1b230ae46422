// Sends clients the keys that start with a prefix, as they were at one index.
#pragma once

#include <list>

#include "flit/apps/raft/server/state_machine.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft {

// A listing copies the store only as fast as its client reads, but for the shards that change.
class Listings {
 public:
  Listings(StateMachine& machine, size_t piece_bytes)
      : machine_(machine), piece_bytes_(piece_bytes) {}

  // Call when the store may be read. Gives the status with which to finish the stream.
  Task<absl::Status> Serve(Endpoint& endpoint, const ServerStream& stream, ListRequest request);

  // Together, listings may hold about one copy of the store. Past that, this ends the largest.
  void LimitMemory();
  void EndAll();

 private:
  struct Listing {
    const ServerStream& stream;
    std::shared_ptr<Store::Copy> copy;
    size_t store_bytes;  // When it began.
  };

  StateMachine& machine_;
  const size_t piece_bytes_;
  std::list<Listing> listings_;
};

}  // namespace flit::raft
