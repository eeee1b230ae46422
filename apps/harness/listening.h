// The line by which a server tells its parent that it is ready.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/harness/child_process.h"
#include "flit/transport/time.h"

namespace flit::apps {

// Prints "listening on HOST:PORT" on stderr, which is how every server says that it is ready.
void AnnounceListening(const std::string& address);

// Waits for `server` to print that line, and gives the address, or else why it did not.
absl::StatusOr<std::string> AwaitListening(ChildProcess& server, Duration timeout);

}  // namespace flit::apps
