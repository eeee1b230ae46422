// What is behind a ReplicaSet: it gives each call to a thread, and decides what follows a failure.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "flit/rpc/client/call_router.h"
#include "flit/rpc/cluster/discovery.h"
#include "flit/rpc/cluster/hedges.h"
#include "flit/rpc/cluster/membership.h"
#include "flit/rpc/cluster/outliers.h"
#include "flit/rpc/cluster/picker.h"
#include "flit/rpc/cluster/retry_budget.h"
#include "flit/rpc/cluster/waiting_calls.h"

namespace flit::internal {

// It hears nothing of a call that succeeds. What it must know of those, it samples in a tick, which
// runs every few milliseconds while there are calls. Once closed, any thread may destroy it.
class Router final : public CallRouter {
 public:
  Router(Core& core, const ReplicaSetOptions& options);
  absl::Status Begin(Replicas replicas);
  void Close(const absl::Status& status) override;

  // Takes a new call, which is then certain to complete. `options` may be null.
  [[gnu::always_inline]] void Start(ClientCall& call, const CallOptions* options) {
    call.is_routed = true;
    call.routing = {.router = this, .is_idempotent = options != nullptr && options->idempotent};
    ++calls_started_;
    if (options != nullptr && options->hash_key) {
      call.routing.has_key = true;
      call.routing.hash_key = options->hash_key->value();
    }
    if (!routine_) [[unlikely]]
      return StartWithCare(call);
    Send(call, call.routing.has_key ? picker_.ForKey(call.routing.hash_key) : picker_.Next());
  }

  bool Reroute(ClientCall& call) override;
  bool Cancel(ClientCall& call) override;
  bool Cancel(CallId id);

  void Pin(std::string_view address);
  Session* SessionTo(std::string_view address, int number) const;
  ReplicaSetStats Stats() const;

 private:
  [[gnu::always_inline]] static void Send(ClientCall& call, ReplicaThread& thread) {
    call.routing.thread = thread.id;
    ++thread.started;
    if (thread.conduct.timed_call == CallId{}) thread.conduct.timed_call = IdOf(call);
    thread.inner->Start(call);
  }

  void StartWithCare(ClientCall& call);
  void SendToBest(ClientCall& call);
  void NoteFailure(uint64_t thread_id, const absl::Status& status, Instant now);
  // When the call's next attempt may go, or kNever if it may have none.
  Instant PlanRetry(ClientCall& call, bool may_have_run, Instant now);
  Duration Backoff(int attempts);
  void Finish(ClientCall& call, absl::Status status);
  // Takes an unfinished call from its session or from the waiting calls. Returns false if it is in
  // neither, since it has failed or is in its callback.
  bool TakeBack(ClientCall& call);
  void OnHedgeEnded(ClientCall& call, uint64_t thread, absl::StatusOr<MsgBuf> outcome,
                    Metadata reply_metadata);

  void OnChange();
  void ChooseThreads(Instant now);
  std::vector<ReplicaThread*> BestThreads(Instant now);
  void RecallUnsent(ReplicaThread& thread);
  void OnAlarm(Instant now);
  Duration TickInterval() const;
  void Tick(Instant now);
  void HedgeLateCalls(ReplicaThread& thread, Instant now);
  void ReviewWaitingCalls(Instant now);
  std::string DescribeOutage() const;

  // Every call uses these.
  bool routine_ = false;  // It is ticking, no call is due to go first, and the picker is current.
  uint64_t calls_started_ = 0;
  Picker picker_;

  Core& core_;
  Client& client_;
  const ReplicaSetOptions options_;
  Membership members_;
  std::shared_ptr<Discovery> discovery_;
  Outliers outliers_;
  RetryBudget budget_;
  Hedges hedges_;
  WaitingCalls waiting_;
  Alarm alarm_;
  std::string pinned_;
  absl::Status closed_because_;

  bool picker_is_stale_ = false;
  bool waiting_calls_have_news_ = false;
  // No thread takes calls, and all are being checked before the waiting calls fail.
  bool is_checking_all_ = false;
  Instant hopeless_until_{};  // Until then, the last such check speaks for new calls too.
  // At first, and after an outage, calls wait a moment for the other threads once one is ready.
  bool has_settled_ = false;
  Instant settles_at_ = kNever;
  Instant next_tick_ = kNever;
  uint64_t calls_at_last_tick_ = 0;
  uint64_t retries_ = 0;
  uint64_t over_budget_ = 0;
};

}  // namespace flit::internal
