// The ways in which the gateway serves a gRPC client's call. Each one finishes the call.
#pragma once

#include "flit/apps/gateway/flit_backend.h"
#include "flit/apps/gateway/grpc_call.h"

namespace flit::apps::gateway {

inline constexpr char kHealthService[] = "grpc.health.v1.Health";
inline constexpr char kHealthCheckPath[] = "/grpc.health.v1.Health/Check";
inline constexpr char kHealthWatchPath[] = "/grpc.health.v1.Health/Watch";
inline constexpr const char* kReflectionPaths[] = {
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"};

Task<> RelayToFlit(FlitBackend& backend, GrpcCall& call);
Task<> CheckHealth(FlitBackend& backend, GrpcCall& call);
Task<> WatchHealth(FlitBackend& backend, GrpcCall& call);
Task<> ServeReflection(FlitBackend& backend, GrpcCall& call);

}  // namespace flit::apps::gateway
