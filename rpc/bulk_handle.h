// BulkHandle: a handler's access to the memory that its caller exposed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/bulk.h"
#include "flit/rpc/function.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/task.h"

namespace flit {

namespace internal {
class Inbox;
struct CallBulks;
struct Order;
}  // namespace internal

// It comes from Request::bulk, and is copyable and thread-safe. It works until its call is
// answered, cancelled or timed out, and may outlive the request and the endpoint.
//
// Any number of transfers may be under way, in no particular order, of up to kMaxMessageBytes bytes
// each. An answer that is given meanwhile waits for them. If one then fails, or one without a
// callback fails at any time, the call fails with its status instead of getting the reply.
//
// These fail a transfer before it touches any memory:
//   INVALID_ARGUMENT     the call has no such handle, or the transfer is too large
//   PERMISSION_DENIED    the handle is for the other direction
//   OUT_OF_RANGE         the transfer goes past size()
//   FAILED_PRECONDITION  the call has been answered
// CANCELLED means that the caller or the endpoint has gone, and ABORTED that the caller did
// nothing for `peer_timeout`. A push that ends so may have written any part of its range.
class BulkHandle {
 public:
  using PullCallback = Function<void(absl::StatusOr<MsgBuf>)>;
  using PushCallback = Function<void(absl::Status)>;

  // An empty handle, which belongs to no call.
  BulkHandle() = default;

  // Whether a call had this handle. If not, the size is zero and it allows nothing.
  explicit operator bool() const { return readable() || writable(); }
  uint64_t size() const;
  bool readable() const;
  bool writable() const;

  // Fills all of `into` with the caller's bytes from `offset`, and hands it to `done`. That runs
  // exactly once, in a poll of the endpoint; or, with no endpoint to poll, before this returns.
  void Pull(uint64_t offset, MsgBuf into, PullCallback done) const;
  // Writes `bytes` to the caller's memory at `offset`. OK means that they are there.
  void Push(uint64_t offset, Message bytes, PushCallback done = {}) const;

  // For a coroutine on the dispatch thread. Destroying the task does not stop the transfer.
  Task<absl::StatusOr<MsgBuf>> PullAsync(uint64_t offset, MsgBuf into) const;
  Task<absl::Status> PushAsync(uint64_t offset, Message bytes) const;

  // For a worker. On the dispatch thread these give FAILED_PRECONDITION.
  absl::StatusOr<MsgBuf> PullBlocking(uint64_t offset, MsgBuf into) const;
  absl::Status PushBlocking(uint64_t offset, Message bytes) const;

 private:
  friend class Request;

  BulkHandle(std::shared_ptr<internal::Inbox> inbox, std::shared_ptr<internal::CallBulks> bulks,
             size_t index)
      : inbox_(std::move(inbox)), bulks_(std::move(bulks)), index_(index) {}

  bool Allows(BulkAccess access) const;
  void Start(std::unique_ptr<internal::Order> order) const;
  absl::Status CheckMayBlock() const;

  std::shared_ptr<internal::Inbox> inbox_;
  std::shared_ptr<internal::CallBulks> bulks_;
  size_t index_ = 0;
};

}  // namespace flit
