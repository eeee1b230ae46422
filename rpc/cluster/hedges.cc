#include "flit/rpc/cluster/hedges.h"

namespace flit::internal {

void Hedges::Start(ClientCall& call, ReplicaThread& thread) {
  Routing& routing = call.routing;
  routing.is_hedged = routing.may_have_run = true;
  routing.tried |= thread.replica->bit;
  ++routing.attempts;
  ++thread.started;
  const uint64_t number = started_++;
  const CallId id = thread.session.Call(
      call.method, call.request, {.timeout = kForever, .deadline = call.deadline},
      [this, number](absl::StatusOr<MsgBuf> outcome) { OnOutcome(number, std::move(outcome)); });
  copies_.emplace(number, Copy{ObjectPool<ClientCall>::IdOf(&call), id});
}

void Hedges::OnOutcome(uint64_t number, absl::StatusOr<MsgBuf> outcome) {
  ClientCall* call = client_.context().calls.Find(copies_.extract(number).mapped().original);
  const absl::Status& status = outcome.status();
  const bool is_answer = MayHaveRun(status) && !absl::IsUnavailable(status) &&
                         !absl::IsDeadlineExceeded(status) && !absl::IsCancelled(status);
  if (call != nullptr && is_answer) on_answer_(*call, std::move(outcome));
}

void Hedges::CancelUseless(bool all) {
  std::erase_if(copies_, [&](const auto& entry) {
    const Copy& copy = entry.second;
    if (!all && client_.context().calls.Find(copy.original) != nullptr) return false;
    client_.ReplaceCallback(copy.id, nullptr);
    client_.Cancel(copy.id);
    return true;
  });
}

}  // namespace flit::internal
