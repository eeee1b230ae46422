// Threads that run kOnWorker handlers, for one endpoint or for all of a server's. Thread-safe.
#pragma once

#include <sched.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "flit/base/fork.h"
#include "flit/rpc/request.h"
#include "flit/rpc/runtime/fair_queue.h"
#include "flit/rpc/server/handler_table.h"

namespace flit::internal {

absl::Status Overloaded();

class WorkerPool {
 public:
  class Client {
   public:
    virtual void RunOnWorker(Method& method, Request request, bool is_too_late) = 0;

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
  // Gives a thread that runs a stream's handler the CPUs and the standing of a worker.
  void AdoptThisThread();

  // Takes `request` unless it gives an error: the call would miss its deadline, or no thread is
  // running and none can start.
  absl::Status Submit(Client& endpoint, Method& method, Demand demand, Instant endpoint_now,
                      Request& request);

  void DropQueuedJobs(const Client* endpoint);
  // Returns false if one of the endpoint's jobs is still running after `patience`.
  bool AwaitRunningJobs(const Client* endpoint, Duration patience);

 private:
  struct Job {
    Client* endpoint;
    Method* method;
    Request request;
  };

  absl::Status StartLocked();
  void Work(size_t worker);

  cpu_set_t cpus_;
  std::mutex mutex_;
  std::condition_variable job_queued_;
  std::condition_variable job_done_;
  FairQueue<Job> queue_;
  std::vector<const Client*> serving_;  // By worker: the endpoint whose job it is running.
  size_t busy_ = 0;
  bool stopping_ = false;
  absl::Status start_failure_;
  ForkWatch fork_;
  std::vector<std::jthread> threads_;
};

}  // namespace flit::internal
