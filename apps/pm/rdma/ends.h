// Makes the client's and the server's end of an RDMA connection, for the Rdma that OpenRdma opens.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/pm/protocol/rdma_port.h"
#include "flit/apps/pm/rdma/terms.h"

namespace flit::pm::internal {

absl::StatusOr<std::unique_ptr<Initiator>> NewRcInitiator(const verbs::OneSidedPort& port);

absl::StatusOr<std::unique_ptr<Target>> NewRcTarget(const verbs::OneSidedPort& port,
                                                    const Exposure& exposure,
                                                    std::string_view offer);

}  // namespace flit::pm::internal
