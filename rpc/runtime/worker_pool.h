// Threads that run kOnWorker handlers, for one endpoint or for all of a server's. Thread-safe.
#pragma once

#include <sched.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "flit/base/fork.h"
#include "flit/rpc/request.h"

namespace flit::internal {

class WorkerPool {
 public:
  class Client {
   public:
    virtual void RunOnWorker(Handler& handler, Request request) = 0;

   protected:
    ~Client() = default;
  };

  // Workers take the CPU affinity of this caller, not that of a pinned thread that later starts
  // them.
  explicit WorkerPool(int threads);
  ~WorkerPool();

  // Starts the threads that are not running yet.
  absl::Status Start();
  // Why the latest Start failed, if it did.
  absl::Status start_failure();
  bool IsWorkerThread() const;

  // Fails the request if no thread is running, and none can start.
  void Submit(Client& endpoint, Handler& handler, Request request);

  void DropQueuedJobs(const Client* endpoint);
  // Returns false if one of the endpoint's jobs is still running after `patience`.
  bool AwaitRunningJobs(const Client* endpoint, Duration patience);

 private:
  struct Job {
    Client* endpoint;
    Handler* handler;
    Request request;
  };

  absl::Status StartLocked();
  void Work(size_t worker);

  cpu_set_t cpus_;
  std::mutex mutex_;
  std::condition_variable job_queued_;
  std::condition_variable job_done_;
  std::deque<Job> queue_;
  std::vector<const Client*> serving_;  // By worker: the endpoint whose job it is running.
  bool stopping_ = false;
  absl::Status start_failure_;
  ForkWatch fork_;
  std::vector<std::jthread> threads_;
};

}  // namespace flit::internal
