#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "flit/apps/common/transport_flags.h"
#include "flit/apps/pm/rdma/rdma.h"

namespace flit::pm::cli {

// The RDMA port that the flags ask for, or null if they ask for none.
inline absl::StatusOr<std::shared_ptr<Rdma>> OpenPort(const apps::TransportFlags& flags) {
  if (!flags.UsesRdma()) return nullptr;
  return OpenRdma(flags.verbs.Options());
}

}  // namespace flit::pm::cli
