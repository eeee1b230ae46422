// Hands calls to handlers, here or on a worker, and brings their answers back from any thread.
#pragma once

#include <memory>
#include <vector>

#include "flit/base/exception_barrier.h"
#include "flit/rpc/runtime/cancel_watches.h"
#include "flit/rpc/runtime/inbox.h"
#include "flit/rpc/runtime/poll_clock.h"
#include "flit/rpc/runtime/thread_guard.h"
#include "flit/rpc/runtime/worker_pool.h"
#include "flit/rpc/server/server_calls.h"

namespace flit::internal {

class Core;

// A handler for the dispatch thread runs as its call is read, until the thread falls behind. Calls
// then join a backlog, so that the thread goes on reading: it learns of cancellations, and can
// refuse at once what it has no time for.
class Dispatcher final : public CallSink, public WorkerPool::Client {
 public:
  Dispatcher(Core& core, const ThreadGuard& guard, const PollClock& clock, Environment& environment,
             Inbox& inbox, ExceptionBarrier& barrier, std::shared_ptr<WorkerPool> workers)
      : core_(core),
        guard_(guard),
        clock_(clock),
        environment_(environment),
        inbox_(inbox),
        barrier_(barrier),
        workers_(std::move(workers)) {}

  static Dispatcher& Of(const ServerCall& call) { return *static_cast<Dispatcher*>(call.sink); }

  static ServerCall& CallOf(const Request& request) {
    return *static_cast<ServerCall*>(request.call_);
  }

  Core& core() const { return core_; }
  WorkerPool& workers() const { return *workers_; }
  void ReleaseWorkers() { workers_.reset(); }

  void Run(Method& method, ServerCall& call) override;
  void RunOnWorker(Method& method, Request request, bool is_too_late) override;
  void OnCancelled(const ServerCall& call) override { watches_.OnCancelled(call); }
  // Thread-safe. Implements Request::OnCancel.
  void Watch(ServerCall& call, Function<void()> callback);
  // The same for the source that cancels the call's nested calls. The call must have extras.
  void Watch(ServerCall& call, std::stop_source children) {
    watches_.Add(call, std::move(children));
  }

  // Call when the thread has not read packets for this long.
  void OnGap(Duration gap);
  // Whether the backlog wants a turn, once the waiting packets have been read.
  bool is_behind() const { return is_behind_; }
  size_t backlog_size() const { return backlog_.size(); }
  // Runs calls of the backlog for a short while, and returns how many have left it.
  size_t RunSomeOfBacklog();
  void DropBacklog();

  // Thread-safe. The answer is in `call.reply` or `call.failure`. Returns false if the endpoint is
  // gone.
  bool Answer(ServerCall& call);

 private:
  struct Job {
    Method* method;
    Request request;
  };

  void RunWithCare(Method& method, ServerCall& call);
  // Returns the time at which the handler ended.
  Instant RunTimed(Method& method, Request request, Instant start);
  void TimeAllMethods();

  Core& core_;
  const ThreadGuard& guard_;
  const PollClock& clock_;
  Environment& environment_;
  Inbox& inbox_;
  ExceptionBarrier& barrier_;
  std::shared_ptr<WorkerPool> workers_;
  bool is_behind_ = false;
  bool reads_old_packets_ = false;  // Their calls may have been given up since they were sent.
  std::vector<Method*> quick_methods_;
  FairQueue<Job> backlog_{/*threads=*/1};
  CancelWatches watches_{inbox_};
};

}  // namespace flit::internal
