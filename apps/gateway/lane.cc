#include "flit/apps/gateway/lane.h"

#include <algorithm>

#include "flit/apps/gateway/grpc_services.h"
#include "flit/rpc/client/not_run.h"

namespace flit::apps::gateway {
namespace {

constexpr size_t kWaitingCalls = 64;
constexpr size_t kMostCalls = 65'536;

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> Lane::Create(const Flags& flags, const Replicas& replicas,
                                                   std::shared_ptr<const Schema> files) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(flags.FlitOptions());
  if (!endpoint.ok()) return endpoint.status();
  std::unique_ptr<Lane> lane(new Lane(*std::move(endpoint), flags));
  absl::StatusOr<ReplicaSet> set = ReplicaSet::Create(lane->endpoint_, replicas);
  if (!set.ok()) return set.status();
  lane->backend_.emplace(lane->endpoint_, *std::move(set), std::move(files));
  absl::StatusOr<std::unique_ptr<JointLoop>> loop = JointLoop::Create(lane->endpoint_);
  if (!loop.ok()) return loop.status();
  lane->loop_ = *std::move(loop);
  return lane;
}

Lane::~Lane() {
  if (!thread_.joinable()) return;
  mailbox_.Post([this] { may_end_ = true; }).IgnoreError();
  thread_.join();
}

void Lane::Start(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue) {
  endpoint_.DetachThread();
  thread_ = std::thread([this, &service, &queue] {
    for (size_t i = 0; i < kWaitingCalls; ++i) endpoint_.Spawn(ServeNextCall(service, queue));
    loop_->Run(queue, flags_.spin, [this] { return may_end_ && calls_ == 0; });
    endpoint_.DetachThread();
  });
}

void Lane::BeginShutdown() {
  mailbox_.Post([this] { backend_->BeginShutdown(); }).IgnoreError();
}

Task<> Lane::ServeNextCall(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue) {
  ++calls_;
  GrpcCall call(flags_.max_message);
  const bool has_come = co_await call.Accept(service, queue);
  if (has_come) {
    endpoint_.Spawn(ServeNextCall(service, queue));
    co_await Route(call);
    co_await call.End();
  }
  --calls_;
}

Task<> Lane::Route(GrpcCall& call) {
  const std::string& path = call.path();
  if (path == kHealthCheckPath) return CheckHealth(*backend_, call);
  if (calls_ > kWaitingCalls + kMostCalls)
    return call.Finish(
        internal::NotRun(absl::ResourceExhaustedError("the gateway has too many calls open")));
  if (path == kHealthWatchPath) return WatchHealth(*backend_, call);
  if (std::ranges::count(kReflectionPaths, path) != 0) return ServeReflection(*backend_, call);
  return RelayToFlit(*backend_, call);
}

}  // namespace flit::apps::gateway
