// Sends clients the changes to the keys that start with a prefix.
#pragma once

#include <list>

#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/server/state_machine.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/stream.h"

namespace flit::raft {

// A watch is only a place in the log, so a slow one queues nothing and delays no write.
class Watches {
 public:
  // `kept_bytes` is as in ReplicaOptions. `step_soon` asks for a call of Advance.
  Watches(const Node& node, const StateMachine& machine, size_t kept_bytes,
          Function<void()> step_soon)
      : node_(node), machine_(machine), kept_bytes_(kept_bytes), step_soon_(std::move(step_soon)) {}

  // Call when the store may be read. Gives the status with which to finish the stream.
  Task<absl::Status> Serve(const ServerStream& stream, WatchRequest request);

  // Gives a turn to each watch that has entries to look at.
  void Advance();
  // Call once in a heartbeat.
  void Tick();
  void EndAll();

  size_t size() const { return watches_.size(); }
  // They have yet to look at the entries after this.
  Index wanted_after() const;

 private:
  struct Watch {
    const ServerStream& stream;
    Index reached = 0;
    size_t unreported_bytes = 0;  // Of the entries that it has passed since its last message.
    bool must_report = false;
    Function<void(bool)> wake = {};  // Set while it waits for a turn.
  };

  // Empty if there is nothing to tell.
  std::string NextMessage(Watch& watch, std::string_view prefix) const;
  template <typename Condition>
  void WakeIf(Condition condition);

  const Node& node_;
  const StateMachine& machine_;
  const size_t kept_bytes_;
  Function<void()> step_soon_;
  uint64_t ticks_ = 0;
  std::list<Watch> watches_;
};

}  // namespace flit::raft
