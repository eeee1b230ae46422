#pragma once

#include "absl/status/status.h"

namespace flit::internal {

// Marks an error for which there is proof that the handler did not run: see MayHaveRun.
absl::Status NotRun(absl::Status error);

}  // namespace flit::internal
