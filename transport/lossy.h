// Injects packet loss into any transport, for tests and benchmarks.
#pragma once

#include <cstdint>
#include <memory>

#include "flit/transport/transport.h"

namespace flit::internal {

// Wraps `transport` so that each packet sent and each packet received is lost with `probability`.
// The same seed loses the same packets of the same sequence. The losses stand for the network's,
// so they appear in no counter.
std::unique_ptr<Transport> WithLoss(std::unique_ptr<Transport> transport, double probability,
                                    uint64_t seed);

// The same for packets sent, with a probability that may change. It must outlive the result.
std::unique_ptr<Transport> WithSendLoss(std::unique_ptr<Transport> transport,
                                        const double& probability, uint64_t seed);

}  // namespace flit::internal
