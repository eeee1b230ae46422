#pragma once

#include "absl/status/status.h"
#include "flit/rpc/options.h"

namespace flit::internal {

inline constexpr int kMostThreads = 1024;

// INVALID_ARGUMENT, naming the field, for a value that cannot work.
absl::Status CheckOptions(const EndpointOptions& options);

}  // namespace flit::internal
