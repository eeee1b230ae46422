#pragma once

#include <sched.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "flit/rpc/request.h"

namespace flit::internal {

// Threads that run kOnWorker handlers, for one endpoint or for all of a server's. Thread-safe.
class WorkerPool {
 public:
  // Workers may run wherever the calling thread may now, not only where a pinned dispatch thread
  // that starts them does.
  explicit WorkerPool(int threads);
  ~WorkerPool();

  // Starts the threads, unless they are running.
  void Start();
  bool IsWorkerThread() const;

  // `endpoint` only labels the job.
  void Submit(const void* endpoint, Handler& handler, Request request);

  void DropQueuedJobs(const void* endpoint);
  // Returns false if one of the endpoint's jobs is still running after `patience`.
  bool AwaitRunningJobs(const void* endpoint, Duration patience);

 private:
  struct Job {
    const void* endpoint;
    Handler* handler;
    Request request;
  };

  void Work(size_t worker);

  cpu_set_t cpus_;
  std::mutex mutex_;
  std::condition_variable job_queued_;
  std::condition_variable job_done_;
  std::deque<Job> queue_;
  std::vector<const void*> serving_;  // By worker: the endpoint whose job it is running.
  std::vector<std::thread> threads_;
  bool stopping_ = false;
};

}  // namespace flit::internal
