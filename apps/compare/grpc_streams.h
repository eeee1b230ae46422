// One gRPC stream of raw messages, in either direction, through the synchronous API.
#pragma once

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/service_type.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "flit/apps/compare/grpc_calls.h"

namespace flit::apps {

// Its one method streams both ways. With an empty `reply` it reads until the client has finished.
// Otherwise it writes `reply` until the client has gone.
class GrpcStreamService : public grpc::Service {
 public:
  // With `coalesce`, gRPC may hold messages back to send them together.
  GrpcStreamService(const grpc::ByteBuffer& reply, bool coalesce);
};

// Gives messages a second: `request`s written, or if that is empty, replies read.
absl::StatusOr<double> RunGrpcStream(const GrpcLoad& load, const grpc::ByteBuffer& request,
                                     bool coalesce);

}  // namespace flit::apps
