// Parses the hosts file of `flit-bench mesh`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/address.h"

namespace flit::bench {

inline constexpr size_t kMostRanks = 16'384;

// The address of each rank, from lines of the form "HOST[:PORT] [slots=N]". The processes of a host
// without a port get `first_port` and those after it. An error names the line.
absl::StatusOr<std::vector<internal::HostPort>> ParseHosts(std::string_view text,
                                                           uint16_t first_port);

}  // namespace flit::bench
