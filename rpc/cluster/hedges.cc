#include "flit/rpc/cluster/hedges.h"

namespace flit::internal {

void Hedges::Start(ClientCall& call, ReplicaThread& thread) {
  Routing& routing = call.routing;
  routing.is_hedged = routing.may_have_run = true;
  routing.tried |= thread.replica->bit;
  ++routing.attempts;
  ++routing.copies;
  ++thread.started;
  const uint64_t number = started_++;
  ClientCall& hedge = client_.NewOwnCall(
      call.method, call.request, call.deadline, [this, number](absl::StatusOr<MsgBuf> outcome) {
        const Copy copy = copies_.extract(number).mapped();
        ClientCall* original = client_.context().calls.Find(copy.original);
        if (original == nullptr) return;
        --original->routing.copies;
        if (!copy.has_stalled) original->routing.is_hedged = false;
        const ClientCall& ended = *client_.context().calls.Find(static_cast<uint64_t>(copy.id));
        on_outcome_(*original, copy.thread, std::move(outcome),
                    ended.extras != nullptr ? ended.extras->info.reply_metadata : Metadata());
      });
  if (call.extras != nullptr) {
    hedge.EnsureExtras().context_bytes = call.extras->context_bytes;
    hedge.extras->is_only_trace = call.extras->is_only_trace;
  }
  thread.inner->Start(hedge);
  const CallId id = IdOf(hedge);
  copies_.emplace(number, Copy{ObjectPool<ClientCall>::IdOf(&call), thread.id, id});
}

void Hedges::Review() {
  for (auto next = copies_.begin(); next != copies_.end();) {
    Copy& copy = next->second;
    ClientCall* original = client_.context().calls.Find(copy.original);
    if (original == nullptr) {
      Cancel(copy);
      next = copies_.erase(next);
      continue;
    }
    const ReplicaThread* thread = members_.Find(copy.thread);
    if (thread != nullptr && thread->is_silent && !std::exchange(copy.has_stalled, true))
      original->routing.is_hedged = false;
    ++next;
  }
}

void Hedges::CancelAll() {
  for (const auto& [number, copy] : std::exchange(copies_, {})) Cancel(copy);
}

void Hedges::Cancel(const Copy& copy) {
  client_.ReplaceCallback(copy.id, nullptr);
  client_.Cancel(copy.id);
}

}  // namespace flit::internal
