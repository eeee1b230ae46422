#include "flit/rpc/cluster/outliers.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

constexpr uint32_t kFailuresToEject = 5;
constexpr int kSlowCallsToEject = 5;
// A call is slow if it takes this much longer than four times what is usual in the set.
constexpr Duration kSlowMargin = std::chrono::milliseconds(10);
constexpr double kLeastBelievableChance = 1e-6;
constexpr Duration kPauseAfterOverload = std::chrono::seconds(1);
constexpr Duration kFirstEjection = std::chrono::milliseconds(500);
constexpr Duration kLongestEjection = std::chrono::seconds(30);

// Other codes are about the request, or are a working server's answer to it.
bool BlamesServer(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kUnknown:
    case absl::StatusCode::kDataLoss:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kResourceExhausted:
      return true;
    default:
      return false;
  }
}

bool MostlyFails(const ReplicaThread& thread) {
  return thread.conduct.finished_before + 2 * uint64_t{thread.conduct.failures} > thread.finished();
}

}  // namespace

bool Outliers::OnFailure(ReplicaThread& thread, const absl::Status& status, Instant now) {
  if (!BlamesServer(status)) return false;
  Conduct& conduct = thread.conduct;
  ++conduct.failures_since_tick;
  if (conduct.failures++ == 0)
    conduct.finished_before = std::max<uint64_t>(thread.finished(), 1) - 1;
  // Looking at the others takes time, so it is done for only some of a long run.
  if (conduct.failures % kFailuresToEject != 0 || !MostlyFails(thread)) return false;
  return Eject(thread, OthersThan(thread.replica),
               absl::IsResourceExhausted(status) || absl::IsDeadlineExceeded(status),
               "fails most of its calls", now);
}

bool Outliers::OnTick(Instant now) {
  const Duration limit = SlowLimit();
  bool changed = false;
  for (ReplicaThread* thread : members_.listed()) {
    Conduct& conduct = thread->conduct;
    const uint64_t finished = std::max(thread->finished(), conduct.finished_at_tick);
    conduct.failing.Add(
        static_cast<double>(finished - std::exchange(conduct.finished_at_tick, finished)),
        std::exchange(conduct.failures_since_tick, 0));
    if (!MostlyFails(*thread)) conduct.failures = 0;
    const int slow_before = conduct.slow_calls;
    TimeCall(*thread, limit, now);
    if (conduct.slow_calls < kSlowCallsToEject || conduct.slow_calls == slow_before) continue;
    // Where some calls are slow on every server, it takes a longer run to mean anything.
    const Others others = OthersThan(thread->replica);
    const double usual_share = (others.lagging.bad + 0.5) / (others.lagging.all + 10);
    if (std::pow(usual_share, conduct.slow_calls) < kLeastBelievableChance)
      changed |=
          Eject(*thread, others, /*seems_overloaded=*/true, "is much slower than the others", now);
  }
  return ReadmitIfAllAreOverloaded(now) || changed;
}

Duration Outliers::SlowLimit() const {
  std::vector<Duration> times;
  for (const ReplicaThread* thread : members_.listed()) {
    if (thread->takes_calls && thread->conduct.usual_time)
      times.push_back(*thread->conduct.usual_time);
  }
  if (times.empty()) return kForever;
  const auto median = times.begin() + (std::ssize(times) - 1) / 2;
  std::ranges::nth_element(times, median);
  return kSlowMargin + 4 * *median;
}

// Timing stops at the limit, so that one long call counts only once, and soon.
void Outliers::TimeCall(ReplicaThread& thread, Duration limit, Instant now) const {
  Conduct& conduct = thread.conduct;
  if (conduct.timed_call == CallId{}) return;
  conduct.timed_since = std::min(conduct.timed_since, now);
  const Duration taken = now - conduct.timed_since;
  const ClientCall* call = client_.calls.Find(static_cast<uint64_t>(conduct.timed_call));
  const bool is_unanswered = call != nullptr && call->owner == &thread.inner->calls();
  if (is_unanswered && taken <= limit) return;
  conduct.slow_calls = is_unanswered ? conduct.slow_calls + 1 : 0;
  conduct.lagging.Add(1, is_unanswered ? 1 : 0);
  conduct.usual_time = (conduct.usual_time.value_or(taken) + taken) / 2;
  conduct.timed_call = {};
  conduct.timed_since = kNever;
}

Outliers::Others Outliers::OthersThan(const Replica* replica) const {
  Others others;
  size_t ready = 0;
  size_t ejected = 0;
  for (const ReplicaThread* thread : members_.listed()) {
    if (!thread->is_ready()) continue;
    const Conduct& conduct = thread->conduct;
    ++ready;
    ejected += conduct.is_ejected ? 1 : 0;
    if (thread->replica == replica || !thread->takes_calls) continue;
    others.failing += conduct.failing;
    others.lagging += conduct.lagging;
    others.one_is_well |= conduct.failures == 0 && conduct.slow_calls == 0;
  }
  others.can_spare_one = 2 * (ejected + 1) <= ready;
  return others;
}

// Overload reaches one server a moment before the rest, and only gets worse with fewer of them.
bool Outliers::ReadmitIfAllAreOverloaded(Instant now) {
  const auto may_return = [](const ReplicaThread* thread) {
    return thread->conduct.is_ejected && thread->conduct.seemed_overloaded;
  };
  if (std::ranges::none_of(members_.listed(), may_return) || !OthersThan(nullptr).are_failing())
    return false;
  for (ReplicaThread* thread : members_.listed()) {
    if (!may_return(thread)) continue;
    thread->conduct.is_ejected = false;
    thread->conduct.ejections = 0;
  }
  all_overloaded_until_ = now + kPauseAfterOverload;
  return true;
}

bool Outliers::Eject(ReplicaThread& thread, const Others& others, bool seems_overloaded,
                     const char* why, Instant now) {
  Conduct& conduct = thread.conduct;
  if (conduct.is_ejected || !thread.takes_calls || !others.one_is_well || others.are_failing() ||
      !others.can_spare_one || (seems_overloaded && now < all_overloaded_until_)) {
    return false;
  }
  const int earlier = now - conduct.ejected_until > kLongestEjection ? 0 : conduct.ejections;
  conduct = {.finished_at_tick = thread.finished(),
             .is_ejected = true,
             .seemed_overloaded = seems_overloaded,
             .ejections = earlier + 1,
             .ejected_until =
                 now + std::min(kFirstEjection * (1 << std::min(earlier, 8)), kLongestEjection)};
  ++ejections_;
  client_.log.Write(LogLevel::kInfo,
                    absl::StrCat("took ", thread.inner->address(), " out of its set: it ", why),
                    now);
  return true;
}

}  // namespace flit::internal
