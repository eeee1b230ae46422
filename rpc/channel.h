// Channel: a client for applications that do not poll.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/rpc/memory_region.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/options.h"
#include "flit/rpc/session.h"
#include "flit/rpc/stats.h"

namespace flit {

namespace internal {
template <typename Link>
class CallerThread;
}

// A session to one server, with its own endpoint and thread. Thread-safe. Callbacks run on that
// thread, one at a time; they may use the channel in any way, except to block on it or destroy it.
class Channel {
 public:
  // Does not wait for the server. A bad address shows in the calls' status. The errors are
  // Endpoint::Create's, and RESOURCE_EXHAUSTED if the thread cannot start.
  static absl::StatusOr<Channel> Create(std::string_view address,
                                        const EndpointOptions& options = {});

  // One that was moved from may only be assigned to or destroyed.
  Channel(Channel&& other) noexcept;
  Channel& operator=(Channel&& other) noexcept;

  // Completes pending calls with CANCELLED, and waits for their callbacks.
  ~Channel();

  // Like Session::Call, but a timeout counts from now. Calls are refused while
  // Limits::max_queued_calls are waiting for the channel's thread. This blocks only if 65,536
  // refusals and cancellations are also waiting, until the thread takes one.
  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done) const;
  CallId Call(MethodId method, Message request, ReplyCallback done) const {
    return Call(method, std::move(request), {}, std::move(done));
  }

  // Inside a callback of this channel, gives FAILED_PRECONDITION.
  absl::StatusOr<MsgBuf> CallBlocking(MethodId method, Message request,
                                      CallOptions options = {}) const;

  // Like Session::OpenStream. Use the stream's callbacks or blocking forms.
  ClientStream OpenStream(MethodId method, StreamOptions options = {}) const;

  // Completes the call with CANCELLED, unless its outcome is settled before the channel's thread
  // gets to that.
  void Cancel(CallId call) const;

  // These behave like the Endpoint functions of the same names.
  MsgBuf Allocate(size_t size) const;
  MsgBuf Allocate(size_t size, Uninitialized) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized) const;
  MsgBuf Copy(std::span<const std::byte> bytes) const;
  MsgBuf Copy(std::string_view text) const { return Copy(std::as_bytes(std::span(text))); }
  absl::StatusOr<MemoryRegion> RegisterMemory(std::span<std::byte> memory,
                                              Pinning pinning = Pinning::kWhole) const;

  const std::string& address() const;
  // These wait for the channel's thread.
  SessionState state() const;
  void Watch(Function<void(SessionState)> watcher) const;
  SessionStats stats() const;

 private:
  using Thread = internal::CallerThread<Session>;

  explicit Channel(std::unique_ptr<Thread> thread);
  Thread& existing() const;

  std::unique_ptr<Thread> thread_;
};

}  // namespace flit
