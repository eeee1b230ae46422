// The types that the handlers of a typed service are given.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "flit/rpc/protobuf/codec.h"
#include "flit/rpc/request.h"

namespace flit {

namespace internal {
struct Serving;
}

// What a typed handler can learn about its call. The members are as Request's.
class CallContext {
 public:
  Instant deadline() const { return request_.deadline(); }
  bool cancelled() const { return request_.cancelled(); }
  void OnCancel(Function<void()> callback) const { request_.OnCancel(std::move(callback)); }
  const Peer& peer() const { return request_.peer(); }
  const Metadata& metadata() const { return request_.metadata(); }
  void AddReplyMetadata(std::string_view key, std::string_view value) const {
    request_.AddReplyMetadata(key, value);
  }
  Parent AsParent() const { return request_.AsParent(); }
  size_t bulk_count() const { return request_.bulk_count(); }
  BulkHandle bulk(size_t index = 0) const { return request_.bulk(index); }
  // For what is pushed through a bulk handle.
  MsgBuf Allocate(size_t size) const { return request_.Allocate(size); }
  MsgBuf Copy(std::span<const std::byte> bytes) const { return request_.Copy(bytes); }
  MsgBuf Copy(std::string_view text) const { return request_.Copy(text); }

 private:
  template <typename Response>
  friend class Responder;
  friend internal::Serving;

  CallContext() = default;
  CallContext(CallContext&&) noexcept = default;
  CallContext& operator=(CallContext&&) noexcept = default;

  Request request_;
  const char* method_ = nullptr;
  RunOn run_on_ = kOnDispatchThread;
  mutable bool lacks_blocking_form_ = false;
};

// Answers one typed call, at once or later. Like a Request, it may be moved to any thread and may
// outlive the endpoint, and destroying it unanswered fails the call with INTERNAL. After Reply,
// Fail or a move it is empty, and may only be tested, assigned to or destroyed.
template <typename Response>
class Responder : public CallContext {
 public:
  Responder() = default;

  explicit operator bool() const { return static_cast<bool>(request_); }

  // A response that cannot be sent, such as one that lacks a required field, fails the call.
  void Reply(const Response& response) && { Send(response); }
  void Fail(const absl::Status& status) && { std::move(request_).Fail(status); }
  void Refuse(const absl::Status& status) && { std::move(request_).Refuse(status); }

 private:
  friend internal::Serving;

  [[gnu::always_inline]] bool Send(const Response& response) {
    MsgBuf encoded;
    const absl::Status status =
        internal::Encode({internal::Subject::kResponse, method_}, response, request_, encoded);
    if (status.ok()) [[likely]] {
      std::move(request_).Reply(std::move(encoded));
    } else {
      std::move(request_).Fail(status);
    }
    return status.ok();
  }
};

}  // namespace flit
