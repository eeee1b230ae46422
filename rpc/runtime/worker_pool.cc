#include "flit/rpc/runtime/worker_pool.h"

#include <algorithm>
#include <utility>

#include "flit/base/thread.h"

namespace flit::internal {
namespace {

thread_local const WorkerPool* pool_of_this_thread = nullptr;

}  // namespace

WorkerPool::WorkerPool(int threads) : serving_(threads) {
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

void WorkerPool::Submit(Client& endpoint, Handler& handler, Request request) {
  std::unique_lock lock(mutex_);
  if (!start_failure_.ok()) [[unlikely]] {
    const absl::Status status = start_failure_ = StartLocked();
    if (threads_.empty()) {
      lock.unlock();
      return std::move(request).Fail(status);
    }
  }
  queue_.push_back({&endpoint, &handler, std::move(request)});
  lock.unlock();
  job_queued_.notify_one();
}

void WorkerPool::DropQueuedJobs(const Client* endpoint) {
  const std::lock_guard lock(mutex_);
  std::erase_if(queue_, [&](const Job& job) { return job.endpoint == endpoint; });
}

bool WorkerPool::AwaitRunningJobs(const Client* endpoint, Duration patience) {
  std::unique_lock lock(mutex_);
  return job_done_.wait_for(lock, patience,
                            [&] { return std::ranges::count(serving_, endpoint) == 0; });
}

void WorkerPool::Work(size_t worker) {
  pool_of_this_thread = this;
  sched_setaffinity(0, sizeof(cpus_), &cpus_);
  std::unique_lock lock(mutex_);
  while (true) {
    job_queued_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Job job = std::move(queue_.front());
    queue_.pop_front();
    serving_[worker] = job.endpoint;
    lock.unlock();
    job.endpoint->RunOnWorker(*job.handler, std::move(job.request));
    fork_.DieIfInherited();
    lock.lock();
    serving_[worker] = nullptr;
    job_done_.notify_all();
  }
}

}  // namespace flit::internal
