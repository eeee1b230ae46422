#include "flit/apps/gateway/flit_backend.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/protobuf/method_id.h"

namespace flit::apps::gateway {
namespace {

constexpr Duration kSecondOpinionTimeout = std::chrono::seconds(1);

// `Target` is a ReplicaSet or a Session.
template <typename Target>
Task<absl::StatusOr<Schema>> AskForSchema(Target& target, GrpcCall& call, const std::string& name,
                                          Duration timeout) {
  const Metadata metadata = call.metadata();
  PendingCall asked =
      target.CallAsync(kReflectionMethod, target.Copy(name),
                       {.timeout = timeout, .idempotent = true, .metadata = &metadata});
  const absl::StatusOr<MsgBuf> reply = co_await call.Await(std::move(asked));
  co_return Schema::FromReflection(reply);
}

}  // namespace

Task<absl::StatusOr<std::shared_ptr<const Schema>>> FlitBackend::Reflect(GrpcCall& call,
                                                                         std::string name) {
  if (files_ != nullptr) co_return files_;
  absl::StatusOr<Schema> schema = co_await AskForSchema(replicas_, call, name, call.time_left());
  if (!schema.ok()) co_return schema.status();
  // During an upgrade, some replicas have methods that the others lack.
  const std::vector<ReplicaStats> threads = replicas_.stats().threads;
  for (const ReplicaStats& replica : threads) {
    if (call.cancelled() || (!name.empty() && !schema->methods().empty())) break;
    Session* const session = replicas_.session(replica.address);
    if (session == nullptr || replica.thread != 0 || replica.state != ReplicaState::kServing)
      continue;
    absl::StatusOr<Schema> other = co_await AskForSchema(
        *session, call, name, std::min(call.time_left(), kSecondOpinionTimeout));
    if (other.ok() && other->methods().size() > schema->methods().size()) schema = std::move(other);
  }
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
