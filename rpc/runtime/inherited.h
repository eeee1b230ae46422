// The error for an endpoint, server or channel that is used in a child of the process that made it.
#pragma once

#include "absl/status/status.h"

namespace flit::internal {

inline absl::Status Inherited() {
  return absl::FailedPreconditionError(
      "the endpoint was made before fork(), and stays the parent's; make a new one in the child");
}

}  // namespace flit::internal
