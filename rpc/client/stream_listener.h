// What the streams of an endpoint hear from its client sessions.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"

namespace flit::internal {

class ClientSession;

// These are called in the middle of a session's work, so they must not use it, or run the
// application's code.
class ClientStreamListener {
 public:
  // `batch` starts with a wire::BatchHead.
  virtual void OnPush(ClientSession& session, std::span<const std::byte> batch) = 0;
  // The session has a new connection, by choice, on which its streams go on.
  virtual void OnRenewed(ClientSession& session) = 0;
  virtual void OnConnectionLost(ClientSession& session, const absl::Status& why) = 0;

 protected:
  ~ClientStreamListener() = default;
};

}  // namespace flit::internal
