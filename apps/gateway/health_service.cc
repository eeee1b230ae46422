// gRPC's health service, which reports on the Flit servers.

#include "apps/gateway/health.pb.h"
#include "flit/apps/gateway/grpc_services.h"

namespace flit::apps::gateway {
namespace {

using HealthResponse = grpc::health::v1::HealthCheckResponse;

constexpr Duration kWatchInterval = std::chrono::milliseconds(250);
constexpr Duration kJoiningInterval = std::chrono::milliseconds(10);
constexpr int kMostJoiningIntervals = 50;

Task<absl::StatusOr<std::string>> ReadServiceName(GrpcCall& call) {
  grpc::ByteBuffer bytes;
  const absl::Status status = co_await call.ReadRequest(bytes);
  if (!status.ok()) co_return status;
  grpc::health::v1::HealthCheckRequest request;
  if (!Parse(bytes, request)) co_return absl::InvalidArgumentError("the request is malformed");
  co_return request.service();
}

// A Flit server has one state of health for all its services.
Task<HealthResponse::ServingStatus> HealthOf(FlitBackend& backend, GrpcCall& call,
                                             const std::string& service, bool is_known) {
  for (int i = 0; i < kMostJoiningIntervals && !backend.IsServing().has_value(); ++i)
    co_await backend.endpoint().Sleep(kJoiningInterval);
  if (backend.IsServing() != true) co_return HealthResponse::NOT_SERVING;
  if (is_known || service.empty() || service == kHealthService) co_return HealthResponse::SERVING;
  const absl::StatusOr<std::shared_ptr<const Schema>> schema =
      co_await backend.Reflect(call, service);
  // A probe has no token for an interceptor, and reflection may be off.
  if (!schema.ok()) co_return HealthResponse::SERVING;
  co_return (*schema)->Services().contains(service) ? HealthResponse::SERVING
                                                    : HealthResponse::SERVICE_UNKNOWN;
}

grpc::ByteBuffer HealthMessage(HealthResponse::ServingStatus health) {
  HealthResponse response;
  response.set_status(health);
  return ToGrpcBytes(response.SerializeAsString());
}

}  // namespace

Task<> CheckHealth(FlitBackend& backend, GrpcCall& call) {
  const absl::StatusOr<std::string> service = co_await ReadServiceName(call);
  if (!service.ok()) co_return co_await call.Finish(service.status());
  const auto health = co_await HealthOf(backend, call, *service, /*is_known=*/false);
  if (health != HealthResponse::SERVICE_UNKNOWN)
    co_return co_await call.FinishWith(HealthMessage(health));
  co_await call.Finish(absl::NotFoundError("the server has no service " + *service));
}

Task<> WatchHealth(FlitBackend& backend, GrpcCall& call) {
  const absl::StatusOr<std::string> service = co_await ReadServiceName(call);
  if (!service.ok()) co_return co_await call.Finish(service.status());
  std::optional<HealthResponse::ServingStatus> told;
  while (!call.cancelled()) {
    const bool is_last = backend.is_stopping();
    const auto health = co_await HealthOf(backend, call, *service, told == HealthResponse::SERVING);
    if (std::exchange(told, health) != health) co_await call.Write(HealthMessage(health));
    if (is_last) break;
    co_await backend.endpoint().Sleep(kWatchInterval);
  }
  co_await call.Finish(absl::UnavailableError("the gateway is shutting down"));
}

}  // namespace flit::apps::gateway
