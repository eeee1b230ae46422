// Keeps a slow or closed stdout or stderr from stopping a server.
#pragma once

#include "absl/status/status.h"

namespace flit::apps {

// From now on, output can neither end this process nor hold it up. All that is written to the C
// streams stdout and stderr, by libraries too, goes through a LineQueue with a thread of its own.
// A server calls this once, before it starts any thread.
absl::Status QueueOutput();

// For the end of the program. Each flushes its stream, and waits up to a second for any queue.
absl::Status FinishStandardOutput();
void FinishStandardError();

}  // namespace flit::apps
