// Finds out which way a session with default options takes to a server.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench::doctor {

inline absl::StatusOr<SessionStats> TryPath(Endpoint& endpoint, const std::string& address) {
  Session session = endpoint.Connect(address);
  const absl::Status status = session.CallBlocking(kHealthMethod, {}).status();
  // Any answer will do, and a server of release 0.1 has no health check.
  if (session.state() != SessionState::kConnected) return status;
  return session.stats();
}

}  // namespace flit::bench::doctor
