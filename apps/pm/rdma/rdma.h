// RDMA for remote persistent memory. docs/services/pm-rdma.md describes its two paths.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "flit/apps/pm/types.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::pm {

// Opens a port for the one-sided and native paths, for OpenOptions::rdma or ServiceOptions::rdma.
// Calls may travel by any transport. The errors are those of RegisterVerbs, and `options.name` is
// not used. Thread-safe, as is the result, which any number of regions may share.
absl::StatusOr<std::shared_ptr<Rdma>> OpenRdma(const VerbsOptions& options = {});

}  // namespace flit::pm
