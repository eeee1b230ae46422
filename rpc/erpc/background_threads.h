// A Nexus's background threads. Unlike Flit's workers they have numbers, so that a continuation can
// go back to the one that made its call. Thread-safe.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "erpc/constants.h"
#include "flit/base/fork.h"
#include "flit/rpc/function.h"

namespace erpc::internal {

class BackgroundThreads {
 public:
  static constexpr size_t kAny = kInvalidBgETid;

  explicit BackgroundThreads(size_t count);
  ~BackgroundThreads() { Stop(); }

  size_t size() const { return workers_.size(); }

  // The caller's number, or kAny if it is not one of these threads.
  size_t Current() const;

  // Runs `task` on thread `index`, or for kAny on the first that is free.
  void Submit(const void* owner, size_t index, flit::Function<void()> task);

  // Drops the owner's queued tasks, and waits for those that are running.
  void Withdraw(const void* owner);

  // Waits for running tasks, and starts no more.
  void Stop();

 private:
  struct Job {
    const void* owner;
    flit::Function<void()> task;
  };

  struct Worker {
    std::deque<Job> jobs;
    const void* running_for = nullptr;
    bool asleep = false;
    std::condition_variable wake;
    std::jthread thread;
  };

  void Run(size_t index);
  void WakeOne();

  std::mutex mutex_;
  std::condition_variable job_finished_;
  std::deque<Job> unassigned_;
  std::vector<Worker> workers_;
  bool stopping_ = false;
  flit::internal::ForkWatch fork_;
};

}  // namespace erpc::internal
