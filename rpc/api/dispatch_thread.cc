#include "flit/rpc/api/dispatch_thread.h"

#include <utility>

#include "flit/base/thread.h"

namespace flit::internal {

DispatchThread::DispatchThread(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      address_(endpoint_->address()),
      mailbox_(endpoint_->mailbox()) {}

absl::Status DispatchThread::Start(std::optional<int> cpu, Function<void(Endpoint&)> setup,
                                   std::shared_future<void> go) {
  std::promise<void> set_up;
  const std::future<void> done = set_up.get_future();
  absl::StatusOr<std::jthread> thread =
      StartThread("flit-dispatch",
                  [this, cpu, &setup, go = std::move(go), set_up = std::move(set_up)]() mutable {
                    id_ = std::this_thread::get_id();
                    if (cpu) PinThisThread(*cpu);
                    endpoint_->Now();  // Claims the endpoint, even if `setup` does not use it.
                    setup(*endpoint_);
                    set_up.set_value();
                    go.wait();
                    Serve();
                    id_ = std::thread::id();
                  });
  if (!thread.ok()) return thread.status();
  thread_ = *std::move(thread);
  done.wait();
  return absl::OkStatus();
}

void DispatchThread::BeginShutdown(Instant deadline, std::atomic<int>& undrained) {
  mailbox_
      .Post([this, deadline, &undrained] {
        endpoint_->BeginShutdown();
        deadline_ = deadline;
        undrained_ = &undrained;
      })
      .IgnoreError();  // The endpoint outlives this task.
}

std::shared_future<EndpointStats> DispatchThread::AskForStats() {
  std::packaged_task<EndpointStats()> task(
      [this] { return endpoint_ ? endpoint_->stats() : final_stats_future_.get(); });
  const std::shared_future<EndpointStats> answer = task.get_future();
  if (IsThisThread()) {
    task();
    return answer;
  }
  return mailbox_.Post(std::move(task)).ok() ? answer : final_stats_future_;
}

void DispatchThread::Serve() {
  while (undrained_ == nullptr) endpoint_->RunOnce();
  bool drained = false;
  while (true) {
    if (!drained && endpoint_->IsDrained()) {
      drained = true;
      --*undrained_;
    }
    if (*undrained_ == 0 || endpoint_->Now() >= deadline_) break;
    endpoint_->RunOnce(std::chrono::milliseconds(1));
  }
  final_stats_.set_value(endpoint_->stats());
  endpoint_.reset();
}

}  // namespace flit::internal
