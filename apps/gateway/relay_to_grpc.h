// Passes the calls of one dispatch thread to the gRPC servers.
#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <atomic>
#include <memory>
#include <set>
#include <stop_token>
#include <string>

#include "flit/apps/gateway/pump.h"
#include "flit/apps/gateway/translate.h"
#include "flit/apps/schema/schema.h"
#include "flit/rpc/endpoint.h"

namespace flit::apps::gateway {

// Destroy it after its endpoint, and that only once `stop` has been requested and it is idle.
class GrpcRelay {
 public:
  // `stop` cancels the calls that are under way, and refuses later ones.
  GrpcRelay(Endpoint& endpoint, std::shared_ptr<grpc::Channel> channel, std::stop_token stop);

  // These two are for the endpoint's thread. Serve adds the methods that it does not have yet.
  absl::Status Serve(std::shared_ptr<const Schema> schema);
  void BeginShutdown() { endpoint_.BeginShutdown(); }
  // Thread-safe.
  bool is_idle() const { return calls_ == 0; }

 private:
  MethodDefinition Define(const std::string& name, const MethodShape& shape);
  Task<> RelayCall(std::string path, Request request);
  Task<> RelayStream(std::string path, ServerStream stream);
  // Why a call cannot be made now, if it cannot.
  absl::Status CheckReady() const;
  absl::Status OutcomeOf(const grpc::Status& status) const;

  Endpoint& endpoint_;
  const std::shared_ptr<grpc::Channel> channel_;
  const std::stop_token stop_;
  grpc::GenericStub stub_;
  std::shared_ptr<const Schema> schema_;
  std::set<std::string> registered_;
  std::atomic<size_t> calls_ = 0;
  grpc::CompletionQueue queue_;
  Pump pump_;
};

}  // namespace flit::apps::gateway
