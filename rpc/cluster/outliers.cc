#include "flit/rpc/cluster/outliers.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

constexpr uint32_t kFailuresToEject = 5;
constexpr int kSlowCallsToEject = 5;
// A call is slow if it takes this much longer than four times what is usual in the set.
constexpr Duration kSlowMargin = std::chrono::milliseconds(10);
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
  if (conduct.failures++ == 0)
    conduct.finished_before = std::max<uint64_t>(thread.finished(), 1) - 1;
  return conduct.failures >= kFailuresToEject && MostlyFails(thread) &&
         EjectIfOthersAreWell(thread, "fails most of its calls", now);
}

bool Outliers::OnTick(Instant now) {
  const Duration limit = SlowLimit();
  bool ejected = false;
  for (ReplicaThread* thread : members_.listed()) {
    Conduct& conduct = thread->conduct;
    if (!MostlyFails(*thread)) conduct.failures = 0;
    TimeCall(*thread, limit, now);
    if (conduct.slow_calls >= kSlowCallsToEject)
      ejected |= EjectIfOthersAreWell(*thread, "is much slower than the others", now);
  }
  return ejected;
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
  conduct.usual_time = (conduct.usual_time.value_or(taken) + taken) / 2;
  conduct.timed_call = {};
  conduct.timed_since = kNever;
}

// Trouble that all have, such as overload, would only get worse with fewer of them.
bool Outliers::EjectIfOthersAreWell(ReplicaThread& thread, const char* why, Instant now) {
  Conduct& conduct = thread.conduct;
  if (conduct.is_ejected || !thread.takes_calls) return false;
  size_t ready = 0;
  size_t ejected = 0;
  bool another_is_well = false;
  for (const ReplicaThread* other : members_.listed()) {
    if (!other->is_ready()) continue;
    ++ready;
    ejected += other->conduct.is_ejected ? 1 : 0;
    another_is_well |= other->replica != thread.replica && other->takes_calls &&
                       other->conduct.failures == 0 && other->conduct.slow_calls == 0;
  }
  if (!another_is_well || 2 * (ejected + 1) > ready) return false;

  if (now - conduct.ejected_until > kLongestEjection) conduct.ejections = 0;
  const int earlier = conduct.ejections;
  conduct = {.is_ejected = true,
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
