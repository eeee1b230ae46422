// Second copies of idempotent calls that are taking long. Whichever is answered first ends the
// call.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "flit/rpc/client/client.h"
#include "flit/rpc/cluster/replica_thread.h"

namespace flit::internal {

class Hedges {
 public:
  // `on_answer` gets a call that is still unfinished, and the answer that its copy was given.
  using OnAnswer = Function<void(ClientCall&, absl::StatusOr<MsgBuf>)>;

  Hedges(Client& client, OnAnswer on_answer) : client_(client), on_answer_(std::move(on_answer)) {}

  // Two servers must not use one call's bulk handles, and a call whose reply has begun is alive.
  static bool Allows(const ClientCall& call) {
    return call.is_routed && call.routing.is_idempotent && !call.routing.is_hedged &&
           call.timeout_started && call.exposure == nullptr && call.download == nullptr;
  }

  void Start(ClientCall& call, ReplicaThread& thread);
  // Cancels the copies of calls that have ended, or with `all`, every one.
  void CancelUseless(bool all);

  uint64_t started() const { return started_; }
  bool empty() const { return copies_.empty(); }

 private:
  void OnOutcome(uint64_t number, absl::StatusOr<MsgBuf> outcome);

  struct Copy {
    uint64_t original;
    CallId id;
  };

  Client& client_;
  OnAnswer on_answer_;
  std::map<uint64_t, Copy> copies_;  // By the order of their starts.
  uint64_t started_ = 0;
};

}  // namespace flit::internal
