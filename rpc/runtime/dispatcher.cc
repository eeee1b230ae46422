#include "flit/rpc/runtime/dispatcher.h"

#include <utility>

namespace flit::internal {
namespace {

// A handler this quick is not worth two readings of the clock.
constexpr Duration kQuick = std::chrono::microseconds(10);
// How long slower handlers may run before the thread reads packets again.
constexpr Duration kTurn = std::chrono::microseconds(500);
constexpr Duration kGapThatAgesPackets = std::chrono::milliseconds(10);

// Refuses a call that has waited in a queue, if nobody would get its answer.
bool RefuseIfUseless(Request& request, bool is_too_late, Instant now) {
  if (request.cancelled() || request.deadline() <= now) {
    std::move(request).Refuse(
        absl::DeadlineExceededError("the call expired in the server's queue"));
    return true;
  }
  if (is_too_late) std::move(request).Refuse(Overloaded());
  return is_too_late;
}

}  // namespace

void Dispatcher::Run(Method& method, ServerCall& call) {
  if (method.is_quick) [[likely]] {
    barrier_.Run("a handler", [&] { method.handler(Request(&call)); });
  } else {
    RunWithCare(method, call);
  }
}

[[gnu::noinline]] void Dispatcher::RunWithCare(Method& method, ServerCall& call) {
  const Demand demand = {call.owner, &method.service_time, call.deadline};
  Request request(&call);
  if (method.where == RunOn::kWorker) {
    const absl::Status status =
        workers_->Submit(*this, method, demand, environment_.Now(), request);
    if (!status.ok()) std::move(request).Refuse(status);
    return;
  }
  const Instant now = environment_.Now();
  const bool has_time = backlog_.empty() && now - clock_.latest_poll() < kTurn;
  const bool needs_no_time = demand.cost() < kQuick && method.in_backlog == 0;
  if (!reads_old_packets_ && (has_time || needs_no_time)) {
    RunTimed(method, std::move(request), now);
  } else if (backlog_.HasTimeFor(demand, now)) {
    ++method.in_backlog;
    backlog_.Push(demand, {&method, std::move(request)}, now);
    is_behind_ = true;
  } else {
    std::move(request).Refuse(Overloaded());
  }
}

Instant Dispatcher::RunTimed(Method& method, Request request, Instant start) {
  barrier_.Run("a handler", [&] { method.handler(std::move(request)); });
  const Instant end = environment_.Now();
  method.service_time.Add(end - start);
  if (end - start >= kGapThatAgesPackets) OnGap(end - start);
  const bool is_quick = std::max(end - start, method.service_time.get()) < kQuick;
  if (is_quick && method.in_backlog == 0 && !reads_old_packets_ &&
      !std::exchange(method.is_quick, true))
    quick_methods_.push_back(&method);
  return end;
}

// Any of the handlers that were quick may have become slow, and have caused the gap.
void Dispatcher::OnGap(Duration gap) {
  TimeAllMethods();
  if (gap >= kGapThatAgesPackets) reads_old_packets_ = is_behind_ = true;
}

void Dispatcher::TimeAllMethods() {
  for (Method* method : quick_methods_) method->is_quick = false;
  quick_methods_.clear();
}

size_t Dispatcher::RunSomeOfBacklog() {
  reads_old_packets_ = false;
  const Instant start = environment_.Now();
  size_t count = 0;
  for (Instant now = start; !backlog_.empty() && now - start < kTurn; ++count) {
    auto [job, is_too_late] = backlog_.Pop(now);
    --job.method->in_backlog;
    if (!RefuseIfUseless(job.request, is_too_late, now))
      now = RunTimed(*job.method, std::move(job.request), now);
  }
  is_behind_ = reads_old_packets_ || !backlog_.empty();
  return count;
}

void Dispatcher::DropBacklog() {
  TimeAllMethods();
  backlog_.EraseIf([](const Job&) { return true; });
}

void Dispatcher::RunOnWorker(Method& method, Request request, bool is_too_late) {
  const Instant start = Instant::clock::now();
  // The endpoint's own clock is not for other threads, but each poll publishes it.
  if (RefuseIfUseless(request, is_too_late, clock_.latest_poll())) return;
  try {
    method.handler(std::move(request));
  } catch (...) {
    inbox_.Post([this, what = DescribeException("a handler")] { barrier_.Report(what); },
                Inbox::Sender::kFlit);
  }
  method.service_time.Add(Instant::clock::now() - start);
}

void Dispatcher::Watch(ServerCall& call, Function<void()> callback) {
  call.SetBare(false);
  watches_.Add(call, std::move(callback));
}

bool Dispatcher::Answer(ServerCall& call) {
  if (call.is_watched.load(std::memory_order_relaxed)) [[unlikely]]
    watches_.Remove(call);
  // Transfers through bulk handles start by way of the inbox, and the answer must not pass them.
  if (guard_.IsOwner() && call.bulks == nullptr) [[likely]] {
    call.owner->Answer(call, clock_.latest_poll());
    return true;
  }
  if (inbox_.inherited()) return false;
  if (call.bulks != nullptr) call.bulks->answer_given = true;
  const auto answer = [this, &call] {
    call.bulks != nullptr ? call.owner->AnswerWithBulk(call, clock_.latest_poll())
                          : call.owner->Answer(call, clock_.latest_poll());
  };
  if (inbox_.Post(answer, Inbox::Sender::kFlit)) return true;
  call.DropBody();
  call.reply = {};
  return false;
}

}  // namespace flit::internal
