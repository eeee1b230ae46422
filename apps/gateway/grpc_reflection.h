// Learns the services of a gRPC server from its reflection.
#pragma once

#include <grpcpp/channel.h>

#include <memory>

#include "absl/status/statusor.h"
#include "flit/apps/schema/schema.h"

namespace flit::apps::gateway {

// Blocks for up to ten seconds. UNAVAILABLE and DEADLINE_EXCEEDED are worth another try.
absl::StatusOr<Schema> AskGrpcReflection(const std::shared_ptr<grpc::Channel>& channel);

}  // namespace flit::apps::gateway
