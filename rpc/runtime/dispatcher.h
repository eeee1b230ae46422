// Hands calls to handlers, here or on a worker, and brings their answers back from any thread.
#pragma once

#include <memory>

#include "flit/base/exception_barrier.h"
#include "flit/rpc/runtime/inbox.h"
#include "flit/rpc/runtime/poll_clock.h"
#include "flit/rpc/runtime/thread_guard.h"
#include "flit/rpc/runtime/worker_pool.h"
#include "flit/rpc/server/server_calls.h"

namespace flit::internal {

class Core;

class Dispatcher final : public CallSink, public WorkerPool::Client {
 public:
  Dispatcher(Core& core, const ThreadGuard& guard, const PollClock& clock, Inbox& inbox,
             ExceptionBarrier& barrier, std::shared_ptr<WorkerPool> workers)
      : core_(core),
        guard_(guard),
        clock_(clock),
        inbox_(inbox),
        barrier_(barrier),
        workers_(std::move(workers)) {}

  static Dispatcher& Of(const ServerCall& call) { return *static_cast<Dispatcher*>(call.sink); }

  Core& core() const { return core_; }
  WorkerPool& workers() const { return *workers_; }
  void ReleaseWorkers() { workers_.reset(); }

  void Run(Method& method, ServerCall& call) override;
  void RunOnWorker(Handler& handler, Request request) override;

  // Thread-safe. The answer is in `call.reply` or `call.failure`. Returns false if the endpoint is
  // gone.
  bool Answer(ServerCall& call);

 private:
  void Submit(Method& method, ServerCall& call);

  Core& core_;
  const ThreadGuard& guard_;
  const PollClock& clock_;
  Inbox& inbox_;
  ExceptionBarrier& barrier_;
  std::shared_ptr<WorkerPool> workers_;
};

}  // namespace flit::internal
