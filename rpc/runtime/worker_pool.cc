#include "flit/rpc/runtime/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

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
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Start() {
  const std::lock_guard lock(mutex_);
  while (threads_.size() < serving_.size()) {
    threads_.emplace_back(&WorkerPool::Work, this, threads_.size());
  }
}

bool WorkerPool::IsWorkerThread() const { return pool_of_this_thread == this; }

void WorkerPool::Submit(const void* endpoint, Handler& handler, Request request) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back({endpoint, &handler, std::move(request)});
  }
  job_queued_.notify_one();
}

void WorkerPool::DropQueuedJobs(const void* endpoint) {
  const std::lock_guard lock(mutex_);
  std::erase_if(queue_, [&](const Job& job) { return job.endpoint == endpoint; });
}

bool WorkerPool::AwaitRunningJobs(const void* endpoint, Duration patience) {
  std::unique_lock lock(mutex_);
  return job_done_.wait_for(lock, patience,
                            [&] { return std::ranges::count(serving_, endpoint) == 0; });
}

void WorkerPool::Work(size_t worker) {
  pool_of_this_thread = this;
  pthread_setname_np(pthread_self(), "flit-worker");
  sched_setaffinity(0, sizeof(cpus_), &cpus_);
  std::unique_lock lock(mutex_);
  while (true) {
    job_queued_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Job job = std::move(queue_.front());
    queue_.pop_front();
    serving_[worker] = job.endpoint;
    lock.unlock();
    if (job.request.cancelled()) {
      // Under overload, work that nobody waits for would keep the queue from ever draining.
      std::move(job.request).Fail(absl::DeadlineExceededError("expired in the worker queue"));
    } else {
      (*job.handler)(std::move(job.request));
    }
    lock.lock();
    serving_[worker] = nullptr;
    job_done_.notify_all();
  }
}

}  // namespace flit::internal
