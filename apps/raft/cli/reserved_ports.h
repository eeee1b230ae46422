// Reserves ports for a local cluster.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::raft::cli {

// Free UDP ports on loopback, for nodes whose peers must know them before they start, and again
// after a restart. The kernel does not hand them out for port 0, and no other ReservedPorts, in any
// process, has them until this goes. Only a program that asks for one by number can take it.
struct ReservedPorts {
  static absl::StatusOr<ReservedPorts> Find(size_t count);

  std::vector<std::string> addresses;
  std::vector<internal::UniqueFd> claims;
};

}  // namespace flit::raft::cli
