// Implements PendingCall, except for the constructor in start_pending_call.h.
#include "flit/rpc/pending_call.h"

#include "flit/rpc/runtime/core.h"

namespace flit {

PendingCall& PendingCall::operator=(PendingCall&& other) noexcept {
  if (this != &other) {
    if (core_ != nullptr) Forget();
    Take(other);
  }
  return *this;
}

bool PendingCall::Cancel() {
  if (core_ == nullptr || core_->inherited()) return false;
  core_->RequireOwnership("PendingCall::Cancel");
  return core_->client().Cancel(id_);
}

void PendingCall::Take(PendingCall& other) {
  other.waiter_.RequireNone();
  core_ = std::exchange(other.core_, nullptr);
  id_ = other.id_;
  result_ = std::exchange(other.result_, std::nullopt);
  if (core_ == nullptr || core_->inherited()) return;
  core_->RequireOwnership("moving a PendingCall");
  core_->client().ReplaceCallback(id_, Callback());
}

void PendingCall::Forget() {
  waiter_.RequireNone();
  if (core_->inherited()) return;
  core_->RequireOwnership("the destructor of an unfinished PendingCall");
  core_->client().ReplaceCallback(id_, nullptr);
  core_->client().Cancel(id_);
}

}  // namespace flit
