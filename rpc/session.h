// Session: a client's connection to one server endpoint, from Endpoint::Connect.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/pending_call.h"
#include "flit/rpc/stats.h"
#include "flit/rpc/stream.h"

namespace flit {

namespace internal {
class Membership;
}

// One per peer is enough. Use it on the endpoint's thread. Destroying it, which any thread may do,
// completes its pending calls with CANCELLED in the next poll. It may outlive the endpoint.
class Session {
 public:
  // An empty session, like one that was moved from: it may only be tested, assigned or destroyed.
  Session() = default;
  Session(Session&& other) noexcept
      : core_(other.core_), session_(std::exchange(other.session_, nullptr)) {}
  Session& operator=(Session other) noexcept {
    std::swap(core_, other.core_);
    std::swap(session_, other.session_);
    return *this;
  }
  ~Session();

  explicit operator bool() const { return session_ != nullptr; }

  // Starts a call, which leaves with the current poll, or else the next. Calls may run in any
  // order. `done` runs exactly once, with the reply or a status, refusals included: inside a poll
  // or the endpoint's destructor, never inside Call. The one exception is a call made after the
  // endpoint is gone, or in a child of fork(), which fails before Call returns. `done` may be
  // empty.
  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done);
  CallId Call(MethodId method, Message request, ReplyCallback done);

  // The same for a coroutine, which awaits the result: `co_await session.CallAsync(...)`.
  PendingCall CallAsync(MethodId method, Message request, CallLimits limits,
                        MsgBuf reply_buffer = {});
  PendingCall CallAsync(MethodId method, Message request);
  // CallAsync with CallOptions::bulk. Destroying the PendingCall ends all access to the memory.
  PendingCall CallWithBulk(MethodId method, Message request, std::span<const Bulk> bulk,
                           CallLimits limits = {});

  // Runs the endpoint until the call completes. Inside a handler or callback it gives
  // FAILED_PRECONDITION.
  absl::StatusOr<MsgBuf> CallBlocking(MethodId method, Message request, CallOptions options = {});

  // Opens a stream, which leaves with the next poll, together with what is written before that. A
  // failure to open shows as the stream's end.
  ClientStream OpenStream(MethodId method, StreamOptions options = {});

  // Completes the call with CANCELLED, in this poll or the next, and tells its handler. Returns
  // false if the call's outcome was already settled.
  bool Cancel(CallId call);

  // Caps each direction, requests and replies, from now on: kMinRateLimit up to kNoRateLimit.
  // Any other value gives INVALID_ARGUMENT. Under a cap a session uses one rail at a time, and no
  // RDMA.
  absl::Status SetRateLimit(double bits_per_s);

  // Thread-safe. These behave like the Endpoint functions of the same names.
  MsgBuf Allocate(size_t size) const;
  MsgBuf Allocate(size_t size, Uninitialized) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized) const;
  MsgBuf Copy(std::span<const std::byte> bytes) const;
  MsgBuf Copy(std::string_view text) const { return Copy(std::as_bytes(std::span(text))); }

  SessionState state() const;
  // From now on, runs `watcher` in a poll after each change of state, in order. It replaces any
  // earlier one, and may be empty. It stops once this session is destroyed on the endpoint's
  // thread.
  void Watch(Function<void(SessionState)> watcher);
  const std::string& address() const;  // Thread-safe.
  SessionStats stats() const;

 private:
  friend class Channel;
  friend class Endpoint;
  friend class internal::Membership;
  friend class ReplicaSet;

  Session(internal::Core* core, internal::ClientSession* session)
      : core_(core), session_(session) {}

  ClientStream OpenFromAnyThread(MethodId method, StreamOptions options) const;

  internal::Core* core_ = nullptr;
  internal::ClientSession* session_ = nullptr;
};

}  // namespace flit
