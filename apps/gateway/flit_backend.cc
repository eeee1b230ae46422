#include "flit/apps/gateway/flit_backend.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/protobuf/method_id.h"

namespace flit::apps::gateway {

Task<absl::StatusOr<std::shared_ptr<const Schema>>> FlitBackend::Reflect(GrpcCall& call,
                                                                         std::string name) {
  if (files_ != nullptr) co_return files_;
  const Metadata metadata = call.metadata();
  PendingCall asked =
      replicas_.CallAsync(kReflectionMethod, replicas_.Copy(name),
                          {.timeout = call.time_left(), .idempotent = true, .metadata = &metadata});
  const absl::StatusOr<MsgBuf> reply = co_await call.Await(std::move(asked));
  absl::StatusOr<Schema> schema = Schema::FromReflection(reply);
  if (!schema.ok()) co_return schema.status();
  co_return std::make_shared<const Schema>(*std::move(schema));
}

Task<absl::StatusOr<FlitBackend::Method>> FlitBackend::FindMethod(GrpcCall& call) {
  if (const auto known = by_path_.find(call.path()); known != by_path_.end())
    co_return known->second;
  const std::string name = MethodOf(call.path());
  if (!name.empty()) {
    const absl::StatusOr<std::shared_ptr<const Schema>> schema = co_await Reflect(call, name);
    if (!schema.ok()) co_return internal::NotRun(schema.status());
    if (const auto found = (*schema)->methods().find(name); found != (*schema)->methods().end())
      co_return by_path_[call.path()] = Method{MethodIdOf(name), found->second};
  }
  co_return internal::NotRun(absl::UnimplementedError("the server has no method " + call.path()));
}

void FlitBackend::NoteOutcome(const GrpcCall& call, const absl::Status& outcome) {
  if (absl::IsUnimplemented(outcome) && !MayHaveRun(outcome)) by_path_.erase(call.path());
}

std::optional<bool> FlitBackend::IsServing() const {
  if (is_stopping_) return false;
  const std::vector<ReplicaStats> threads = replicas_.stats().threads;
  const auto has = [&](ReplicaState state) {
    return std::ranges::count(threads, state, &ReplicaStats::state) != 0;
  };
  if (has(ReplicaState::kServing) || has(ReplicaState::kEjected)) return true;
  return threads.empty() || has(ReplicaState::kJoining) ? std::nullopt : std::optional(false);
}

}  // namespace flit::apps::gateway
