// One thread's share of the calls from gRPC clients.
#pragma once

#include <memory>
#include <optional>
#include <thread>

#include "flit/apps/gateway/flags.h"
#include "flit/apps/gateway/flit_backend.h"
#include "flit/apps/gateway/joint_loop.h"

namespace flit::apps::gateway {

class Lane {
 public:
  // `flags` must outlive it.
  static absl::StatusOr<std::unique_ptr<Lane>> Create(const Flags& flags, const Replicas& replicas,
                                                      std::shared_ptr<const Schema> files);
  // Once it has started, shut the gRPC server down first. It waits for its calls to end.
  ~Lane();

  // The arguments must outlive this.
  void Start(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue);
  // From now on health checks say that it is not serving.
  void BeginShutdown();

 private:
  Lane(Endpoint endpoint, const Flags& flags)
      : endpoint_(std::move(endpoint)), mailbox_(endpoint_.mailbox()), flags_(flags) {}

  Task<> ServeNextCall(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue);
  Task<> Route(GrpcCall& call);

  Endpoint endpoint_;
  const Mailbox mailbox_;
  const Flags& flags_;
  std::optional<FlitBackend> backend_;
  size_t calls_ = 0;      // Those that have begun, and those that wait for a client.
  bool may_end_ = false;  // gRPC requires that a queue is shut down after its server.
  std::unique_ptr<JointLoop> loop_;
  std::thread thread_;
};

}  // namespace flit::apps::gateway
