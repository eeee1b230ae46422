// Second copies of idempotent calls that are taking long. Whichever is answered first ends the
// call.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "flit/rpc/client/client.h"
#include "flit/rpc/cluster/membership.h"

namespace flit::internal {

class Hedges {
 public:
  // It gets a call that has not completed, and how a copy of it ended, at the thread of that id.
  using OnOutcome = Function<void(ClientCall&, uint64_t thread, absl::StatusOr<MsgBuf>, Metadata)>;

  Hedges(Client& client, const Membership& members, OnOutcome on_outcome)
      : client_(client), members_(members), on_outcome_(std::move(on_outcome)) {}

  // Two servers must not use one call's bulk handles.
  static bool Allows(const ClientCall& call) {
    return call.is_routed && call.routing.is_idempotent && !call.routing.is_hedged &&
           call.timeout_started && call.exposure() == nullptr;
  }

  void Start(ClientCall& call, ReplicaThread& thread);
  // Cancels the copies of calls that have ended. Lets a call be hedged again if the server of its
  // copy has fallen silent.
  void Review();
  void CancelAll();

  uint64_t started() const { return started_; }
  bool empty() const { return copies_.empty(); }

 private:
  struct Copy {
    uint64_t original;
    uint64_t thread;
    CallId id;
    bool has_stalled = false;
  };

  void Cancel(const Copy& copy);

  Client& client_;
  const Membership& members_;
  OnOutcome on_outcome_;
  std::map<uint64_t, Copy> copies_;  // By the order of their starts.
  uint64_t started_ = 0;
};

}  // namespace flit::internal
