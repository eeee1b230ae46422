// Mailbox: posts tasks to an endpoint from any thread. It is copyable and may outlive the endpoint.
#pragma once

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "flit/rpc/function.h"

namespace flit {

namespace internal {
class Inbox;
}

class Mailbox {
 public:
  // Wakes the endpoint, and runs `task` inside one of its polls, or in its destructor at the
  // latest. One thread's tasks run in order. Once the endpoint is being destroyed, gives
  // FAILED_PRECONDITION and drops the task.
  absl::Status Post(Function<void()> task) const;

 private:
  friend class Endpoint;

  explicit Mailbox(std::shared_ptr<internal::Inbox> inbox) : inbox_(std::move(inbox)) {}

  std::shared_ptr<internal::Inbox> inbox_;
};

}  // namespace flit
