#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/pm/protocol/rdma_port.h"
#include "flit/apps/pm/rdma/terms.h"
#include "flit/transport/verbs/device.h"

// The two ends of a channel, as Rdma gives them.
namespace flit::pm::internal {

absl::StatusOr<std::unique_ptr<Initiator>> NewChannelInitiator(
    const std::shared_ptr<const verbs::Device>& device);

absl::StatusOr<std::unique_ptr<Target>> NewChannelTarget(
    const std::shared_ptr<const verbs::Device>& device, const Exposure& exposure,
    std::string_view offer);

}  // namespace flit::pm::internal
