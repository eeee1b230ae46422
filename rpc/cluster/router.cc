// The part of Router that follows one call: its start, its retries and its end. router_upkeep.cc
// has what concerns the whole set.
#include "flit/rpc/cluster/router.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"

namespace flit::internal {
namespace {

constexpr Duration kLongestBackoff = std::chrono::seconds(1);

// This is the rule that keeps a call from running twice.
bool IsWorthRetrying(const absl::Status& status, bool may_have_run, bool is_idempotent) {
  if (may_have_run) return is_idempotent && absl::IsUnavailable(status);
  return !absl::IsCancelled(status) && !absl::IsDeadlineExceeded(status) &&
         !absl::IsInvalidArgument(status);
}

}  // namespace

void Router::StartWithCare(ClientCall& call) {
  if (!closed_because_.ok()) {
    call.is_routed = false;
    return client_.Fail(call, NotRun(closed_because_));
  }
  const Instant now = core_.Now();
  ChooseThreads(now);
  if (next_tick_ == kNever) {
    Tick(now);
    alarm_.RingBy(next_tick_);
  }
  // Calls that were waiting for a replica go first.
  routine_ = !picker_.empty() && !(waiting_calls_have_news_ && waiting_.size() != 0);
  if (routine_) return SendToBest(call);
  if (waiting_.size() >= core_.options().limits.max_queued_calls) {
    return Finish(call, NotRun(absl::ResourceExhaustedError(
                            "max_queued_calls are waiting for a replica: " + DescribeOutage())));
  }
  waiting_.Add(call, Instant{});
  alarm_.RingSoon();
}

// Requires a thread that takes calls.
void Router::SendToBest(ClientCall& call) {
  Routing& routing = call.routing;
  call.status = absl::OkStatus();
  call.timeout_started = false;
  if (call.extras != nullptr) call.extras->ForgetReply(call.reply);
  routing.time = {};
  if (routing.tried != 0) {
    if (ReplicaThread* untried = picker_.Untried(routing)) return Send(call, *untried);
    routing.tried = 0;
  }
  Send(call, routing.has_key ? picker_.ForKey(routing.hash_key) : picker_.Next());
}

bool Router::Reroute(ClientCall& call) {
  Routing& routing = call.routing;
  const bool may_have_run = MayHaveRun(call.status);
  routing.may_have_run |= may_have_run;
  if (!routing.is_final) {
    const Instant now = core_.Now();
    NoteFailure(routing.thread, call.status, now);
    if (IsWorthRetrying(call.status, may_have_run, routing.is_idempotent)) {
      // A call that may have no retry still waits for its hedges.
      const Instant not_before = PlanRetry(call, may_have_run, now);
      if (not_before != kNever || routing.copies != 0) {
        call.ref = {};
        call.wholly_sent = false;
        waiting_.Add(call, not_before);
        alarm_.RingSoon();
        return true;
      }
    }
  }
  if (routing.may_have_run) call.status = MaybeRun(std::move(call.status));
  routing.is_final = true;
  return false;
}

void Router::NoteFailure(uint64_t thread_id, const absl::Status& status, Instant now) {
  ReplicaThread* thread = members_.Find(thread_id);
  if (thread == nullptr || thread->replica == nullptr) return;
  if (thread->takes_calls && thread->inner->server_is_draining()) members_.Doubt(*thread->replica);
  ChooseThreads(now);
  if (thread->takes_calls && outliers_.OnFailure(*thread, status, now)) OnChange();
}

Instant Router::PlanRetry(ClientCall& call, bool may_have_run, Instant now) {
  Routing& routing = call.routing;
  ChooseThreads(now);
  const ReplicaThread* thread = members_.Find(routing.thread);
  if (thread != nullptr && thread->replica != nullptr) routing.tried |= thread->replica->bit;
  // Moving the calls of a server that has left adds no load, so it needs no budget or back-off.
  const bool has_left = thread == nullptr || (!thread->takes_calls &&
                                              (!thread->is_ready() || thread->conduct.is_ejected));
  if ((may_have_run || !has_left) && ++routing.attempts >= options_.max_attempts) return kNever;
  const Instant not_before = has_left ? now : now + Backoff(routing.attempts);
  if (not_before >= call.deadline) return kNever;
  if (!has_left && !budget_.TrySpend(calls_started_, now)) {
    ++over_budget_;
    return kNever;
  }
  ++retries_;
  return not_before;
}

Duration Router::Backoff(int attempts) {
  const Duration most = std::min(
      std::min(options_.first_backoff, kLongestBackoff) * (1 << std::min(attempts - 1, 30)),
      std::max(options_.first_backoff, kLongestBackoff));
  return most - Duration((picker_.Draw() >> 16) % (most.count() / 2 + 1));
}

void Router::Finish(ClientCall& call, absl::Status status) {
  call.routing.is_final = true;
  client_.Fail(call, std::move(status));
}

bool Router::TakeBack(ClientCall& call) {
  if (call.owner != nullptr) {
    call.owner->Withdraw(call);
  } else if (call.routing.is_waiting) {
    waiting_.Remove(call);
  } else {
    return false;
  }
  return true;
}

bool Router::Cancel(CallId id) {
  ClientCall* call = client_.context().calls.Find(static_cast<uint64_t>(id));
  return call != nullptr && call->is_routed && call->routing.router == this && Cancel(*call);
}

bool Router::Cancel(ClientCall& call) {
  call.routing.is_final = true;
  if (!TakeBack(call)) return false;
  const absl::Status status = absl::CancelledError("the call was cancelled");
  Finish(call, call.wholly_sent ? status : NotRun(status));
  return true;
}

void Router::OnHedgeEnded(ClientCall& call, uint64_t thread, absl::StatusOr<MsgBuf> outcome,
                          Metadata reply_metadata) {
  const absl::Status& status = outcome.status();
  if (!status.ok()) NoteFailure(thread, status, core_.Now());
  const bool is_answer = MayHaveRun(status) && !absl::IsUnavailable(status) &&
                         !absl::IsDeadlineExceeded(status) && !absl::IsCancelled(status);
  const bool was_last_hope =
      call.routing.is_waiting && call.routing.time == kNever && call.routing.copies == 0;
  if ((!is_answer && !was_last_hope) || !TakeBack(call)) return;
  if (call.extras != nullptr) call.extras->info.reply_metadata = std::move(reply_metadata);
  outcome.ok() ? client_.Succeed(call, *std::move(outcome)) : Finish(call, status);
}

void Router::Close(const absl::Status& status) {
  if (!closed_because_.ok()) return;
  closed_because_ = status;
  routine_ = false;
  client_.RemoveRouter(*this);
  client_.context().calls.ForEach([&](ClientCall& call) {
    if (!call.is_routed || call.routing.router != this) return;
    if (TakeBack(call)) Finish(call, call.wholly_sent ? status : NotRun(status));
    if (call.routing.may_have_run) call.status = MaybeRun(std::move(call.status));
    call.is_routed = false;
  });
  hedges_.CancelAll();
  picker_.SetThreads({});
  members_.Close();
  alarm_.Stop();
  if (discovery_ != nullptr) discovery_->Stop();
}

}  // namespace flit::internal
