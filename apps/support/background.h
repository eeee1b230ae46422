// Runs blocking work, such as a sync, away from an endpoint's thread.
#pragma once

#include <memory>

#include "flit/rpc/function.h"
#include "flit/rpc/mailbox.h"

namespace flit::apps {

// Where an endpoint sends work that may block. A simulation has its own, in virtual time.
class Background {
 public:
  // Waits for the work that is running, and drops the rest.
  virtual ~Background() = default;

  // Runs `work` elsewhere, and then `then` in a poll of the endpoint, unless that is gone. Jobs run
  // one at a time, in order.
  virtual void Run(Function<void()> work, Function<void()> then) = 0;
};

// A thread that starts with the first job. It may use every CPU that the process was started with,
// so that it does not wait behind the dispatch thread that made it.
std::unique_ptr<Background> NewBackgroundThread(Mailbox endpoint);

}  // namespace flit::apps
