// Implements Mailbox.
#include "flit/rpc/mailbox.h"

#include "flit/base/die.h"
#include "flit/rpc/runtime/inbox.h"
#include "flit/rpc/runtime/inherited.h"

namespace flit {

absl::Status Mailbox::Post(Function<void()> task) const {
  if (inbox_ == nullptr) internal::Die("a moved-from Mailbox was used");
  if (inbox_->Post(std::move(task), internal::Inbox::Sender::kApplication)) return absl::OkStatus();
  if (inbox_->inherited()) return internal::Inherited();
  return absl::FailedPreconditionError("the mailbox's endpoint has been destroyed");
}

}  // namespace flit
