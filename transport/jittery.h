// Injects jitter into any transport, for tests and benchmarks.
#pragma once

#include <cstdint>
#include <memory>

#include "flit/transport/transport.h"

namespace flit::internal {

// Wraps `transport` so that each packet sent and each packet received is copied, and held for a
// random time of up to `most`. That reorders them. `clock` must outlive the result.
std::unique_ptr<Transport> WithJitter(std::unique_ptr<Transport> transport, Duration most,
                                      Environment& clock, uint64_t seed);

}  // namespace flit::internal
