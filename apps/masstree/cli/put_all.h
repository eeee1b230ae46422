// Stores many pairs, with a window of puts in flight.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "flit/apps/masstree/client.h"

namespace flit::masstree::cli {

struct PutOutcome {
  absl::Status status;
  size_t stored = 0;
  size_t replaced = 0;  // Of those, the keys that were there before.
  size_t reached = 0;   // Every pair before this one is stored.
};

// Runs the endpoint, with many puts in flight, so the keys must differ. After a failure, or once a
// stop is requested, it starts no more and waits for those under way.
PutOutcome PutAll(Endpoint& endpoint, Client& client, std::span<const Pair> pairs);

}  // namespace flit::masstree::cli
