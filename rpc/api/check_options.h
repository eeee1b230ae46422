// Checks EndpointOptions. A value that cannot work gives INVALID_ARGUMENT, naming the field.
#pragma once

#include "absl/status/status.h"
#include "flit/rpc/options.h"

namespace flit::internal {

inline constexpr int kMostThreads = 1024;

absl::Status CheckOptions(const EndpointOptions& options);

}  // namespace flit::internal
