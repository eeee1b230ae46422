// The hook through which a replica set moves a failed call to another session. The call keeps its
// id, request and callback, so one that succeeds at once costs no more than a plain call.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "flit/transport/time.h"

namespace flit::internal {

struct ClientCall;

class CallRouter {
 public:
  // Sees a failed call before its callback does. Returns true if it has taken the call back.
  virtual bool Reroute(ClientCall& call) = 0;
  // As Session::Cancel.
  virtual bool Cancel(ClientCall& call) = 0;
  // Ends all its calls, present and future, with `status`.
  virtual void Close(const absl::Status& status) = 0;

 protected:
  virtual ~CallRouter() = default;
};

// What a router keeps in each of its calls.
struct Routing {
  CallRouter* router;
  uint64_t thread = 0;  // The id of the replica's thread that had the call last.
  uint64_t hash_key = 0;
  uint64_t tried = 0;  // A bit for each replica that has had it, modulo 64.
  // While it waits at the router, when it may go. In a session, when the router first saw it there.
  Instant time = {};
  uint8_t attempts = 0;
  uint8_t copies = 0;  // Its hedges that are under way.
  bool is_idempotent = false;
  bool has_key = false;
  bool is_waiting = false;
  bool is_hedged = false;     // A copy of it is with a server that still answers.
  bool is_final = false;      // Its next failure goes to the callback.
  bool may_have_run = false;  // In an earlier attempt, or as a hedge.
};

}  // namespace flit::internal
