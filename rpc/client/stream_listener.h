// What the streams of an endpoint hear from its client sessions.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"

namespace flit::internal {

class ClientSession;

class ClientStreamListener {
 public:
  // `batch` starts with a wire::BatchHead. Like a reply, it may run the application's code.
  virtual void OnPush(ClientSession& session, std::span<const std::byte> batch) = 0;

  // These two are called in the middle of a change of state, so they must not use the session, or
  // run the application's code.

  // The session has a new connection, by choice, on which its streams go on.
  virtual void OnRenewed(ClientSession& session) = 0;
  virtual void OnConnectionLost(ClientSession& session, const absl::Status& why) = 0;

 protected:
  ~ClientStreamListener() = default;
};

}  // namespace flit::internal
