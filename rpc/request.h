// Request: one call, as its handler sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/bulk_handle.h"
#include "flit/rpc/call.h"
#include "flit/rpc/function.h"
#include "flit/rpc/method.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/task.h"
#include "flit/transport/time.h"

namespace flit {

namespace internal {
struct ServerCall;
class Dispatcher;

[[noreturn]] void DieOfEmptyRequest();
}  // namespace internal

// Answer it at once or keep it for later; destroying it unanswered fails the call with INTERNAL. It
// may be moved to any thread, and may outlive the endpoint, in which case the answer goes nowhere.
// After Reply, Fail or a move it is empty, and may only be tested, assigned to or destroyed.
class Request {
 public:
  Request() = default;
  Request(Request&& other) noexcept : call_(std::exchange(other.call_, nullptr)) {}
  Request& operator=(Request other) noexcept {
    std::swap(call_, other.call_);
    return *this;
  }
  ~Request() {
    if (call_ != nullptr) Abandon();
  }

  explicit operator bool() const { return call_ != nullptr; }

  // The bytes stay in place until the request is answered. They have no particular alignment.
  std::span<const std::byte> body() const { return view().body; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(body().data()), body().size()};
  }

  // The body as a buffer that outlives the request: to keep, forward or send back. Only a request
  // that lies in a receive buffer is copied.
  SharedBuf ShareBody() const;

  // The memory that the caller exposed. An index past the count gives a handle that allows nothing.
  size_t bulk_count() const;
  BulkHandle bulk(size_t index = 0) const;

  MethodId method() const { return view().method; }
  const Peer& peer() const;

  // What the client and the interceptors have attached. It lasts until the request is answered.
  const Metadata& metadata() const;
  // Goes back with the reply or the failure. What fails Metadata::Check turns a reply into
  // INTERNAL.
  void AddReplyMetadata(std::string_view key, std::string_view value) const;
  // For a nested call's `parent`, to which a Request also converts by itself.
  Parent AsParent() const;

  // When the client stops waiting, on this endpoint's clock; kNever if it does not.
  Instant deadline() const { return view().deadline; }

  // Whether the client has cancelled, timed out or gone, as of the endpoint's latest poll.
  bool cancelled() const;

  // Runs `callback` once, on the dispatch thread, when the endpoint learns that the client has
  // cancelled, timed out or gone, or soon if it knows already. Once the request has been answered
  // it neither starts nor is still running: an answer from another thread waits for it to return.
  // A later callback replaces it.
  void OnCancel(Function<void()> callback) const;

  // These behave like the Endpoint functions of the same names.
  MsgBuf Allocate(size_t size) const;
  MsgBuf Allocate(size_t size, Uninitialized) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized) const;
  MsgBuf Copy(std::span<const std::byte> bytes) const;
  MsgBuf Copy(std::string_view text) const { return Copy(std::as_bytes(std::span(text))); }

  // The answer leaves with the current poll, or else the next. A reply past the session's size
  // limit fails the call with RESOURCE_EXHAUSTED.
  void Reply(Message reply = {}) &&;

  // The client gets the code and the first 900 bytes of the message, or as many as fit a packet, in
  // whole UTF-8 characters; and the payloads, up to kMaxMetadataBytes. OK is sent as INTERNAL.
  void Fail(const absl::Status& status) &&;

  // Like Fail, but tells the client that the call did not run, and so is safe to retry. Use it only
  // before the handler has done anything that must not be done twice.
  void Refuse(const absl::Status& status) &&;

 private:
  friend class internal::Dispatcher;
  friend Function<void(Request)> AsHandler(Function<Task<>(Request)> coroutine);

  explicit Request(internal::RequestView* call) : call_(call) {}
  void Abandon();
  const internal::RequestView& view() const {
    if (call_ == nullptr) [[unlikely]]
      internal::DieOfEmptyRequest();
    return *call_;
  }

  internal::RequestView* call_ = nullptr;
};

// A coroutine that takes its Request by value. It runs on the dispatch thread, and the endpoint
// owns it as if by Spawn.
using CoroutineHandler = Function<Task<>(Request)>;
Handler AsHandler(CoroutineHandler coroutine);

}  // namespace flit
