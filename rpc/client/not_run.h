// Marks an error for which there is proof that the handler did not run: see MayHaveRun.
#pragma once

#include "absl/status/status.h"

namespace flit::internal {

absl::Status NotRun(absl::Status error);
// Takes that mark off again.
absl::Status MaybeRun(absl::Status error);

}  // namespace flit::internal
