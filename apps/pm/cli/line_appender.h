// The loop behind `flit-pm log-append`.
#pragma once

#include "absl/status/status.h"
#include "flit/apps/pm/log.h"

namespace flit::pm::cli {

// Appends each line of stdin to `log`, and prints its position on stdout once it is durable. It
// stops at the first line that fails, which the error names, and appends none after that.
absl::Status AppendLines(Endpoint& endpoint, Log& log);

}  // namespace flit::pm::cli
