#include "flit/rpc/erpc/background_threads.h"

#include <algorithm>
#include <utility>

#include "flit/base/die.h"
#include "flit/base/thread.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

thread_local const BackgroundThreads* this_threads_pool = nullptr;
thread_local size_t this_threads_index = 0;

}  // namespace

BackgroundThreads::BackgroundThreads(size_t count) : workers_(count) {
  for (size_t i = 0; i < count; ++i) {
    auto thread = flit::internal::StartThread("erpc-background", [this, i] { Run(i); });
    if (!thread.ok()) Stop();
    ThrowIfError(thread.status(), "cannot make a Nexus");
    workers_[i].thread = *std::move(thread);
  }
}

size_t BackgroundThreads::Current() const {
  return this_threads_pool == this ? this_threads_index : kAny;
}

void BackgroundThreads::Submit(const void* owner, size_t index, flit::Function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (index == kAny) {
    unassigned_.push_back({owner, std::move(task)});
    return WakeOne();
  }
  Worker& worker = workers_[index];
  worker.jobs.push_back({owner, std::move(task)});
  if (std::exchange(worker.asleep, false)) worker.wake.notify_one();
}

void BackgroundThreads::WakeOne() {
  for (Worker& worker : workers_) {
    if (std::exchange(worker.asleep, false)) return worker.wake.notify_one();
  }
}

void BackgroundThreads::Withdraw(const void* owner) {
  const auto is_owners = [owner](const Job& job) { return job.owner == owner; };
  std::unique_lock lock(mutex_);
  if (Current() != kAny && workers_[Current()].running_for == owner) {
    flit::internal::Die("an Rpc was deleted inside one of its own background callbacks");
  }
  std::erase_if(unassigned_, is_owners);
  for (Worker& worker : workers_) std::erase_if(worker.jobs, is_owners);
  job_finished_.wait(lock, [&] {
    return std::ranges::find(workers_, owner, &Worker::running_for) == workers_.end();
  });
}

void BackgroundThreads::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (Worker& worker : workers_) worker.wake.notify_one();
  }
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void BackgroundThreads::Run(size_t index) {
  this_threads_pool = this;
  this_threads_index = index;
  Worker& worker = workers_[index];
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    // Continuations come first: they finish requests that are already under way.
    std::deque<Job>& queue = worker.jobs.empty() ? unassigned_ : worker.jobs;
    worker.asleep = queue.empty();
    if (worker.asleep) {
      worker.wake.wait(lock);
      continue;
    }
    Job job = std::move(queue.front());
    queue.pop_front();
    // This thread may have been woken for a job other than the one that it took.
    if (!unassigned_.empty()) WakeOne();
    worker.running_for = job.owner;
    lock.unlock();
    job.task();
    fork_.DieIfInherited();
    lock.lock();
    worker.running_for = nullptr;
    job_finished_.notify_all();
  }
}

}  // namespace erpc::internal
