// The part of Router that concerns the whole set: which threads take calls, the tick, and the calls
// that wait.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/cluster/router.h"

namespace flit::internal {
namespace {

constexpr Duration kLongestTick = std::chrono::milliseconds(5);
constexpr Duration kShortestTick = std::chrono::microseconds(100);
// Without this wait, a set's first calls would all go to the first thread that answered.
constexpr Duration kTimeToSettle = std::chrono::milliseconds(20);
// These keep ticks, and checks of all threads, to a small part of a large set's time.
constexpr Duration kTickPerThread = std::chrono::microseconds(5);
constexpr Duration kRestPerCheck = std::chrono::milliseconds(1);
constexpr Duration kLongestRest = std::chrono::milliseconds(100);
constexpr int kMostReplicasInAnError = 5;

}  // namespace

Router::Router(Core& core, const ReplicaSetOptions& options)
    : picker_(options.balancing, core.environment().DrawSecret()[0]),
      core_(core),
      client_(core.client()),
      options_(options),
      members_(core, options.health_interval, [this] { OnChange(); }),
      outliers_(members_, client_.context()),
      budget_(options.retry_ratio, core.Now()),
      hedges_(client_, members_,
              [this](ClientCall& call, uint64_t thread, absl::StatusOr<MsgBuf> outcome,
                     Metadata reply_metadata) {
                OnHedgeEnded(call, thread, std::move(outcome), std::move(reply_metadata));
              }),
      alarm_(client_.context().timers, [this](Instant now) { OnAlarm(now); }) {
  client_.AddRouter(*this);
}

absl::Status Router::Begin(Replicas replicas) {
  if (core_.closing()) return absl::CancelledError("the endpoint was destroyed");
  discovery_ = std::make_shared<Discovery>(
      core_, std::move(replicas), options_.refresh_interval,
      [this](const Discovery::Addresses* addresses) {
        addresses != nullptr ? members_.SetAddresses(*addresses) : OnChange();
      });
  return discovery_->Begin();
}

void Router::Pin(std::string_view address) {
  if (pinned_ == address || !closed_because_.ok()) return;
  pinned_ = address;
  OnChange();
}

Session* Router::SessionTo(std::string_view address, int number) const {
  ReplicaThread* thread = members_.ThreadAt(address, number);
  return thread == nullptr ? nullptr : &thread->session;
}

void Router::OnChange() {
  routine_ = false;
  picker_is_stale_ = waiting_calls_have_news_ = true;
  alarm_.RingSoon();
}

std::vector<ReplicaThread*> Router::BestThreads(Instant now) {
  ReplicaThread* pinned = members_.ThreadAt(pinned_, 0);
  if (pinned != nullptr && pinned->is_open()) return {pinned};

  std::vector<ReplicaThread*> best;
  int best_rank = 0;
  for (ReplicaThread* thread : members_.listed()) {
    if (!thread->is_ready()) continue;
    const int rank = thread->is_silent ? 1 : thread->conduct.is_ejected ? 2 : 3;
    if (rank > best_rank) best.clear();
    best_rank = std::max(best_rank, rank);
    if (rank == best_rank) best.push_back(thread);
  }
  has_settled_ &= !best.empty();
  if (has_settled_ || best.empty()) return best;
  settles_at_ = std::min(settles_at_, now + kTimeToSettle);
  has_settled_ = now >= settles_at_ || !members_.is_checking();
  if (has_settled_) settles_at_ = kNever;
  return has_settled_ ? best : std::vector<ReplicaThread*>();
}

void Router::ChooseThreads(Instant now) {
  if (!std::exchange(picker_is_stale_, false)) return;
  const std::vector<ReplicaThread*> former = picker_.threads();
  picker_.SetThreads(BestThreads(now));
  for (ReplicaThread* thread : former) thread->takes_calls = false;
  for (ReplicaThread* thread : picker_.threads()) thread->takes_calls = true;
  for (ReplicaThread* thread : former) {
    if (thread->takes_calls) continue;
    RecallUnsent(*thread);
    if (!thread->is_open()) discovery_->RefreshSoon();
  }
}

// Moves the calls that have not left yet to the waiting calls, from which they go elsewhere.
void Router::RecallUnsent(ReplicaThread& thread) {
  thread.inner->calls().ForEachCall([&](ClientCall& call) {
    if (!call.is_routed || call.ref.bits != 0) return;
    call.owner->Withdraw(call);
    --thread.started;
    waiting_.Add(call, Instant{});
    alarm_.RingSoon();
  });
}

void Router::OnAlarm(Instant now) {
  if (now >= settles_at_) {
    has_settled_ = true;
    settles_at_ = kNever;
    OnChange();
  }
  ChooseThreads(now);
  if (now >= next_tick_) Tick(now);
  ReviewWaitingCalls(now);
  alarm_.RingBy(std::min({next_tick_, waiting_.due(), settles_at_}));
}

Duration Router::TickInterval() const {
  return std::max<Duration>(
      std::clamp(options_.hedge_after.value_or(kForever) / 4, kShortestTick, kLongestTick),
      std::ssize(members_.listed()) * kTickPerThread);
}

void Router::Tick(Instant now) {
  bool is_busy = std::exchange(calls_at_last_tick_, calls_started_) != calls_started_;
  bool has_changed = outliers_.OnTick(now);
  members_.ForEachThread([&](ReplicaThread& thread) {
    const bool is_silent = thread.inner->SeemsSilent();
    has_changed |= std::exchange(thread.is_silent, is_silent) != is_silent;
    is_busy |= is_silent ||
               (thread.inner->state() != SessionState::kUnreachable && thread.inner->load() != 0);
  });
  if (has_changed) OnChange();
  ChooseThreads(now);
  hedges_.Review();
  members_.ForEachThread([&](ReplicaThread& thread) { HedgeLateCalls(thread, now); });
  is_busy |= !hedges_.empty();
  next_tick_ = is_busy ? now + TickInterval() : kNever;
  routine_ &= is_busy;
}

void Router::HedgeLateCalls(ReplicaThread& thread, Instant now) {
  const bool has_fallen_silent = thread.is_silent && !thread.takes_calls;
  if (!has_fallen_silent && !options_.hedge_after) return;
  thread.inner->calls().ForEachCall([&](ClientCall& call) {
    if (!Hedges::Allows(call) || call.routing.attempts + 1 >= options_.max_attempts) return;
    Routing& routing = call.routing;
    if (routing.time == Instant{}) routing.time = now;
    const bool is_late = options_.hedge_after && call.download == nullptr &&
                         now - routing.time >= *options_.hedge_after;
    if (!has_fallen_silent && !is_late) return;
    if (thread.replica != nullptr) routing.tried |= thread.replica->bit;
    ReplicaThread* other = picker_.Untried(routing);
    if (other == nullptr || !budget_.TrySpend(calls_started_, now)) return;
    routing.time = now;
    hedges_.Start(call, *other);
  });
}

void Router::ReviewWaitingCalls(Instant now) {
  // While a first thread is ready but the set is settling, the calls wait for that.
  const bool is_hopeless = is_checking_all_ && picker_.empty() && settles_at_ == kNever &&
                           !members_.is_checking() && discovery_->has_answered();
  if (is_hopeless || !picker_.empty()) is_checking_all_ = false;
  if (is_hopeless)
    hopeless_until_ = now + std::min(std::ssize(members_.listed()) * kRestPerCheck, kLongestRest);
  const bool may_fail = (is_hopeless || now < hopeless_until_) && settles_at_ == kNever;
  std::optional<std::string> outage;
  const auto fail = [&](ClientCall& call, absl::StatusCode code, const char* why) {
    if (!outage) outage = DescribeOutage();
    waiting_.Remove(call);
    Finish(call, NotRun(absl::Status(code, why + *outage)));
  };
  bool needs_check = false;
  const bool has_news = std::exchange(waiting_calls_have_news_, false);
  waiting_.Review(has_news || is_hopeless, now, [&](ClientCall& call) {
    if (call.deadline <= now) {
      fail(call, absl::StatusCode::kDeadlineExceeded, "no replica took the call by its deadline: ");
    } else if (call.routing.time > now) {
      return;
    } else if (!picker_.empty()) {
      waiting_.Remove(call);
      SendToBest(call);
      next_tick_ = std::min(next_tick_, now + TickInterval());
    } else if (may_fail && !call.waits_for_ready) {
      fail(call, absl::StatusCode::kUnavailable, "no replica is serving: ");
    } else {
      needs_check |= !call.waits_for_ready;
    }
  });
  if (!needs_check || std::exchange(is_checking_all_, true)) return;
  members_.CheckAll();
  discovery_->RefreshSoon();
  if (!members_.is_checking()) alarm_.RingSoon();
}

std::string Router::DescribeOutage() const {
  std::string text(discovery_->trouble().message());
  int count = 0;
  for (const ReplicaThread* thread : members_.listed()) {
    if (thread->number != 0 || ++count > kMostReplicasInAnError) continue;
    const absl::Status trouble = Membership::StatsOf(*thread).trouble;
    absl::StrAppend(
        &text, text.empty() ? "" : "; ",
        trouble.ok() ? thread->replica->address + " is serving" : std::string(trouble.message()));
  }
  if (count > kMostReplicasInAnError)
    absl::StrAppend(&text, "; and ", count - kMostReplicasInAnError, " more");
  return text.empty() ? "the set has no addresses" : text;
}

ReplicaSetStats Router::Stats() const {
  ReplicaSetStats stats = {.retries = retries_,
                           .hedges = hedges_.started(),
                           .over_budget = over_budget_,
                           .ejections = outliers_.ejections(),
                           .waiting_calls = waiting_.size()};
  for (const ReplicaThread* thread : members_.listed())
    stats.threads.push_back(Membership::StatsOf(*thread));
  return stats;
}

}  // namespace flit::internal
