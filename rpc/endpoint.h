// Endpoint: one thread's client and server. Nothing happens unless that thread polls it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/rpc/function.h"
#include "flit/rpc/mailbox.h"
#include "flit/rpc/memory_region.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/options.h"
#include "flit/rpc/request.h"
#include "flit/rpc/session.h"
#include "flit/rpc/stats.h"
#include "flit/rpc/stream.h"
#include "flit/rpc/task.h"
#include "flit/transport/time.h"

namespace flit {

namespace internal {
class Core;
struct OpenedRails;
struct Shard;
}  // namespace internal

// Names a timer for Endpoint::CancelTimer. TimerId{} names none.
enum class TimerId : uint64_t {};

// It belongs to the first thread that uses it after Create, and only members marked thread-safe
// may be used elsewhere. Wrong use is reported in every build: a call fails with
// FAILED_PRECONDITION, and anything else prints the cause and aborts.
//
// Handlers and callbacks may use the endpoint in any way, except to poll or destroy it. An
// exception that leaves one is logged as an error, and a request that it leaves unanswered fails
// with INTERNAL.
//
// In a child of fork(), an inherited endpoint belongs to no thread, sends nothing and runs no
// callbacks. Calls fail with FAILED_PRECONDITION, and it may be destroyed, with all that it made.
class Endpoint {
 public:
  // INVALID_ARGUMENT: a bad option or address. NOT_FOUND: no such transport. ALREADY_EXISTS: the
  // port is taken.
  static absl::StatusOr<Endpoint> Create(const EndpointOptions& options = {});

  // Sessions and requests stay valid across a move. The endpoint that was moved from may only be
  // assigned to or destroyed.
  Endpoint(Endpoint&& other) noexcept;
  Endpoint& operator=(Endpoint&& other) noexcept;

  // Waits for handlers that are running on workers, completes pending calls with CANCELLED, runs
  // posted tasks and drops timers. Any thread may destroy an endpoint that no other is using.
  ~Endpoint();

  // Serves `method` from now on. A kOnWorker handler may be running on several workers at once.
  // Registering a method twice, or a reserved one, is wrong use. While no worker can start, the
  // calls that need one fail with RESOURCE_EXHAUSTED.
  void Handle(MethodId method, Handler handler);
  void Handle(MethodId method, RunOn where, Handler handler);
  template <typename Coroutine>
    requires std::same_as<std::invoke_result_t<Coroutine&, Request>, Task<>>
  void Handle(MethodId method, Coroutine handler) {
    Handle(method, AsHandler(std::move(handler)));
  }

  // The same for a method that streams. A kOnWorker handler gets a thread for each stream.
  void HandleStream(MethodId method, StreamHandler handler);
  void HandleStream(MethodId method, RunOn where, StreamHandler handler);
  template <typename Coroutine>
    requires std::same_as<std::invoke_result_t<Coroutine&, ServerStream>, Task<>>
  void HandleStream(MethodId method, Coroutine handler) {
    HandleStream(method, AsStreamHandler(std::move(handler)));
  }

  // Serves all of `methods`, or else none. ALREADY_EXISTS names both methods that have one id.
  // INVALID_ARGUMENT: a reserved id or an empty handler. RESOURCE_EXHAUSTED: the workers' threads
  // cannot start.
  absl::Status Register(std::vector<MethodDefinition> methods);

  // Opens a session to "host:port" without waiting. A bad address shows in its calls' status.
  // Several addresses of one endpoint, separated by commas, are the session's rails: it reaches
  // each through this endpoint's rail of the same position, and starts over if those run out.
  // For several servers, use a ReplicaSet.
  Session Connect(std::string_view address);

  // Thread-safe. The bytes are zero, unless you pass kUninitialized. Like `new`, Allocate and Copy
  // end the process if the system has no memory left; TryAllocate gives RESOURCE_EXHAUSTED, also at
  // Limits::pool_bytes.
  MsgBuf Allocate(size_t size);
  MsgBuf Allocate(size_t size, Uninitialized);
  absl::StatusOr<MsgBuf> TryAllocate(size_t size);
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized);
  MsgBuf Copy(std::span<const std::byte> bytes);
  MsgBuf Copy(std::string_view text) { return Copy(std::as_bytes(std::span(text))); }

  // Thread-safe. Lets the application's own memory be sent and received without a copy.
  absl::StatusOr<MemoryRegion> RegisterMemory(std::span<std::byte> memory,
                                              Pinning pinning = Pinning::kWhole);

  // Sends, receives and runs whatever is ready: a bounded amount, without blocking. Returns whether
  // there was anything to do.
  bool Poll();

  // Polls until there was something to do, or `max_wait` has passed, and returns whether there was.
  // It spins for EndpointOptions::spin and then sleeps.
  bool RunOnce(SaturatingDuration max_wait = kForever);

  // For another event loop: call Poll() when descriptor() is readable or NextDeadline() has come.
  // Ask for the deadline just before each wait.
  int descriptor();
  Instant NextDeadline();

  // Runs `task` inside a poll, once `delay` has passed.
  TimerId RunAfter(SaturatingDuration delay, Function<void()> task);
  // Returns false if the task has run or was cancelled before.
  bool CancelTimer(TimerId timer);

  // For a coroutine: `co_await endpoint.Sleep(1ms)`. It never ends if the endpoint goes first.
  Task<> Sleep(SaturatingDuration delay);

  // Keeps `task` until it ends. The endpoint's destructor first completes its calls, and then
  // destroys it if it is still waiting.
  void Spawn(Task<> task);

  // Runs the endpoint until `task` is done, and gives its result.
  template <typename T>
  T RunUntilDone(Task<T> task) {
    while (!task.done()) RunOnce();
    if constexpr (!std::is_void_v<T>) {
      return std::move(task.result());
    } else if (task) {
      task.result();
    }
  }

  // Reads the clock that deadlines and timers use.
  Instant Now();

  // Thread-safe. Sets what health checks report, for all the threads of its Server. Calls are
  // served either way, but replica sets send none while it is false.
  void SetServing(bool serving);

  // Refuses new sessions and calls from now on, as "did not run". Those accepted go on.
  void BeginShutdown();
  // Whether every accepted call is answered and every stream has ended, and their clients know
  // that or have gone quiet.
  bool IsDrained();

  // Gives up this thread's claim, so that the next thread to use the endpoint owns it. The caller
  // synchronises the hand-over, which includes the endpoint's sessions.
  void DetachThread();

  // Thread-safe.
  Mailbox mailbox() const;
  // The bound "host:port"; with rails, that of each, as Connect takes them.
  const std::string& address() const;

  EndpointStats stats() const;

 private:
  friend class Server;

  Endpoint(const EndpointOptions& options, internal::OpenedRails rails, internal::Shard shard);
  void SetStarting(bool starting);

  internal::Core* core_;
};

}  // namespace flit
