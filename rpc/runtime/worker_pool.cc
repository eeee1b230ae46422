#include "flit/rpc/runtime/worker_pool.h"

#include <algorithm>
#include <utility>

#include "flit/base/thread.h"
#include "flit/base/timers.h"

namespace flit::internal {
namespace {

thread_local const WorkerPool* pool_of_this_thread = nullptr;

}  // namespace

absl::Status Overloaded() {
  return absl::ResourceExhaustedError("the server is too busy to finish the call by its deadline");
}

WorkerPool::WorkerPool(int threads) : queue_(threads), serving_(threads) {
  CPU_ZERO(&cpus_);
  sched_getaffinity(0, sizeof(cpus_), &cpus_);
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  job_queued_.notify_all();
}

absl::Status WorkerPool::Start() {
  const std::lock_guard lock(mutex_);
  return start_failure_ = StartLocked();
}

absl::Status WorkerPool::start_failure() {
  const std::lock_guard lock(mutex_);
  return start_failure_;
}

absl::Status WorkerPool::StartLocked() {
  while (threads_.size() < serving_.size()) {
    absl::StatusOr<std::jthread> thread =
        StartThread("flit-worker", [this, worker = threads_.size()] { Work(worker); });
    if (!thread.ok()) return thread.status();
    threads_.push_back(*std::move(thread));
  }
  return absl::OkStatus();
}

bool WorkerPool::IsWorkerThread() const { return pool_of_this_thread == this; }

absl::Status WorkerPool::Submit(Client& endpoint, Method& method, Demand demand,
                                Instant endpoint_now, Request& request) {
  const Instant now = Instant::clock::now();
  // Workers cannot read an endpoint's clock, so they use the machine's.
  if (demand.deadline != kNever) demand.deadline = After(now, demand.deadline - endpoint_now);
  std::unique_lock lock(mutex_);
  if (!start_failure_.ok()) [[unlikely]] {
    start_failure_ = StartLocked();
    if (threads_.empty()) return start_failure_;
  }
  const bool has_idle_worker = queue_.size() + busy_ < threads_.size();
  if (!has_idle_worker && !queue_.HasTimeFor(demand, now)) return Overloaded();
  queue_.Push(demand, {&endpoint, &method, std::move(request)}, now);
  lock.unlock();
  job_queued_.notify_one();
  return absl::OkStatus();
}

void WorkerPool::DropQueuedJobs(const Client* endpoint) {
  const std::lock_guard lock(mutex_);
  queue_.EraseIf([&](const Job& job) { return job.endpoint == endpoint; });
}

bool WorkerPool::AwaitRunningJobs(const Client* endpoint, Duration patience) {
  std::unique_lock lock(mutex_);
  return job_done_.wait_for(lock, patience,
                            [&] { return std::ranges::count(serving_, endpoint) == 0; });
}

void WorkerPool::AdoptThisThread() {
  pool_of_this_thread = this;
  sched_setaffinity(0, sizeof(cpus_), &cpus_);
}

void WorkerPool::Work(size_t worker) {
  AdoptThisThread();
  std::unique_lock lock(mutex_);
  while (true) {
    job_queued_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    auto [job, is_too_late] = queue_.Pop(Instant::clock::now());
    serving_[worker] = job.endpoint;
    ++busy_;
    lock.unlock();
    job.endpoint->RunOnWorker(*job.method, std::move(job.request), is_too_late);
    fork_.DieIfInherited();
    lock.lock();
    serving_[worker] = nullptr;
    --busy_;
    job_done_.notify_all();
  }
}

}  // namespace flit::internal
