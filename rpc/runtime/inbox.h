// Tasks that other threads leave for an endpoint's thread. The inbox closes in two steps: first to
// the application, and then, once nothing is left, to Flit's own tasks.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "flit/base/exception_barrier.h"
#include "flit/base/fork.h"
#include "flit/base/processor.h"
#include "flit/rpc/function.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class Inbox {
 public:
  using Task = Function<void()>;
  enum class Sender : uint8_t { kApplication, kFlit };

  explicit Inbox(Transport& transport) : transport_(transport) {}

  // Thread-safe. Leaves `task` alone, and returns false, if the inbox is closed to its sender.
  bool Post(Task&& task, Sender sender);

  // Thread-safe. Whether the caller is the thread that runs the tasks.
  bool IsRunByThisThread() const { return owner_.load(std::memory_order_relaxed) == ThisThread(); }
  void SetOwner(ThreadId owner) { owner_.store(owner, std::memory_order_relaxed); }

  // Whether this is a child of the process that made it. It is then closed to everyone.
  bool inherited() const { return fork_.inherited(); }

  // The rest is for the endpoint's thread.

  bool has_tasks() const { return has_tasks_.load(std::memory_order_relaxed); }
  // Runs the tasks that are there now.
  void Run(ExceptionBarrier& barrier);

  // Has the next Post wake the transport. Returns false if there are tasks already.
  bool PrepareToSleep();
  void OnAwake();
  void WakeAlways();

  void CloseToApplication();
  // The transport may be destroyed once this has returned true.
  bool CloseIfEmpty();

 private:
  Transport& transport_;
  std::atomic<bool> has_tasks_ = false;
  std::atomic<ThreadId> owner_ = nullptr;
  std::vector<Task> running_;

  std::mutex mutex_;  // Guards what follows.
  std::vector<Task> tasks_;
  // Waking costs a system call at both ends, so Post skips it while the thread is polling.
  bool may_sleep_ = false;
  bool wake_always_ = false;
  bool woken_ = false;
  bool closed_to_application_ = false;
  bool closed_ = false;

  ForkWatch fork_;
};

}  // namespace flit::internal
