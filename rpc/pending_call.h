// PendingCall: a call under way, from CallAsync, and then its outcome. Destroying it early
// cancels the call. Use it on the endpoint's thread. It may outlive the session and the endpoint.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/task.h"

namespace flit {

class PendingCall;

namespace internal {
class ClientSession;
class Core;

template <>
inline constexpr bool kCancelsWhenDropped<PendingCall> = true;
}  // namespace internal

class [[nodiscard]] PendingCall {
 public:
  // An empty one, like one that was moved from, is done and has no result.
  PendingCall() = default;
  PendingCall(PendingCall&& other) noexcept { Take(other); }
  PendingCall& operator=(PendingCall&& other) noexcept;
  ~PendingCall() {
    if (core_ != nullptr) Forget();
  }

  bool done() const { return core_ == nullptr; }

  // Requires done().
  absl::StatusOr<MsgBuf>& result() {
    if (!result_) [[unlikely]]
      internal::DieOfUnfinishedResult();
    return *result_;
  }

  // Like Session::Cancel. Unlike the destructor, it leaves a status for MayHaveRun.
  bool Cancel();

  // Moves the result out. One coroutine at a time may wait, and the call must stay in place.
  auto operator co_await() { return internal::ResultAwaiter<PendingCall>(*this); }

 private:
  friend class ReplicaSet;
  friend class Session;
  friend internal::Awaiting;

  explicit PendingCall(absl::Status refusal) : result_(std::move(refusal)) {}
  // `target` is what Client::Call takes. It is defined in rpc/api/start_pending_call.h.
  template <typename Target>
  PendingCall(internal::Core& core, Target& target, MethodId method, Message&& request,
              CallOptions* options);

  internal::WaiterSlot& waiter() { return waiter_; }
  auto Callback() {
    return [this](absl::StatusOr<MsgBuf>&& reply) {
      core_ = nullptr;
      result_.emplace(std::move(reply));
      if (const std::coroutine_handle<> waiter = waiter_.Take()) waiter.resume();
    };
  }
  void Take(PendingCall& other);
  void Forget();

  internal::Core* core_ = nullptr;  // Null unless the call is under way.
  CallId id_ = {};
  internal::WaiterSlot waiter_;
  std::optional<absl::StatusOr<MsgBuf>> result_;
};

}  // namespace flit
