// The Flit servers behind one thread of the gateway, and what it knows of their methods.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "flit/apps/gateway/grpc_call.h"
#include "flit/apps/schema/schema.h"
#include "flit/rpc/cluster/replica_set.h"

namespace flit::apps::gateway {

class FlitBackend {
 public:
  struct Method {
    MethodId id;
    MethodShape shape;
  };

  // Without `files`, it asks the servers' reflection.
  FlitBackend(Endpoint& endpoint, ReplicaSet replicas, std::shared_ptr<const Schema> files)
      : endpoint_(endpoint), replicas_(std::move(replicas)), files_(std::move(files)) {}

  Endpoint& endpoint() const { return endpoint_; }
  ReplicaSet& replicas() { return replicas_; }

  // The schema of the service or method of this name, or of all if it is empty. It is asked for
  // with the metadata of `call`, so that the servers' interceptors decide who may know.
  Task<absl::StatusOr<std::shared_ptr<const Schema>>> Reflect(GrpcCall& call, std::string name);

  // A method is called only once its name has been found, since many names have the same id.
  Task<absl::StatusOr<Method>> FindMethod(GrpcCall& call);
  // Forgets a method that the servers no longer have in that shape.
  void NoteOutcome(const GrpcCall& call, const absl::Status& outcome);

  // Whether any server takes calls. Nullopt while that is not known yet.
  std::optional<bool> IsServing() const;
  void BeginShutdown() { is_stopping_ = true; }
  bool is_stopping() const { return is_stopping_; }

  // The requests and replies of unary calls that the thread holds.
  size_t held_bytes = 0;

 private:
  Endpoint& endpoint_;
  ReplicaSet replicas_;
  const std::shared_ptr<const Schema> files_;
  absl::flat_hash_map<std::string, Method> by_path_;
  bool is_stopping_ = false;
};

}  // namespace flit::apps::gateway
