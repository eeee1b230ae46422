#include "flit/rpc/pending_call.h"

#include "flit/rpc/runtime/core.h"

namespace flit {

[[gnu::always_inline]] inline ReplyCallback PendingCall::Callback() {
  return [this](absl::StatusOr<MsgBuf>&& reply) {
    core_ = nullptr;
    result_.emplace(std::move(reply));
    if (const std::coroutine_handle<> waiter = waiter_.Take()) waiter.resume();
  };
}

PendingCall::PendingCall(internal::Core& core, internal::ClientSession& session, MethodId method,
                         Message&& request, CallOptions* options)
    : core_(&core),
      id_(core.client().Call(session, method, std::move(request), options, Callback())) {}

PendingCall& PendingCall::operator=(PendingCall&& other) noexcept {
  if (this != &other) {
    if (core_ != nullptr) Forget();
    Take(other);
  }
  return *this;
}

bool PendingCall::Cancel() {
  if (core_ == nullptr) return false;
  core_->RequireOwnership("PendingCall::Cancel");
  return core_->client().Cancel(id_);
}

void PendingCall::Take(PendingCall& other) {
  if (waiter_.Take() || other.waiter_.Take()) {
    internal::Die("a PendingCall was moved or replaced while a coroutine waited for it");
  }
  core_ = std::exchange(other.core_, nullptr);
  id_ = other.id_;
  result_ = std::exchange(other.result_, std::nullopt);
  if (core_ == nullptr) return;
  core_->RequireOwnership("moving a PendingCall");
  core_->client().ReplaceCallback(id_, Callback());
}

void PendingCall::Forget() {
  core_->RequireOwnership("the destructor of an unfinished PendingCall");
  core_->client().ReplaceCallback(id_, nullptr);
  core_->client().Cancel(id_);
}

}  // namespace flit
