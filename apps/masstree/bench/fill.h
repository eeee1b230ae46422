// Loads the benchmark's keys into a server.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "flit/apps/masstree/client.h"

namespace flit::masstree::bench {

// Stores the first `keys` keys. FAILED_PRECONDITION, with nothing stored, if the store holds a pair
// that no benchmark wrote.
absl::Status Fill(Endpoint& endpoint, Client& client, uint64_t keys, size_t value_size);

}  // namespace flit::masstree::bench
