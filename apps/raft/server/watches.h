// Sends clients the changes to the keys that start with a prefix.
#pragma once

#include <list>

#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/server/state_machine.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/stream.h"

namespace flit::raft {

// A watch is only a place in the log, so a slow one queues nothing and delays no write.
class Watches {
 public:
  // `step_soon` asks for a call of Advance.
  Watches(const Node& node, const StateMachine& machine, const ReplicaOptions& options,
          Function<void()> step_soon)
      : node_(node), machine_(machine), options_(options), step_soon_(std::move(step_soon)) {}

  // Call when the store may be read. Gives the status with which to finish the stream.
  Task<absl::Status> Serve(const ServerStream& stream, WatchRequest request);

  // Gives a turn to each watch that has entries to look at.
  void Advance();
  // Call now and then, since a client may have gone.
  void DropEnded();
  void EndAll();

  size_t size() const { return watches_.size(); }
  // They have yet to look at the entries after this.
  Index wanted_after() const;

 private:
  struct Watch {
    const ServerStream& stream;
    Index reached = 0;
    size_t skipped_bytes = 0;        // Since its last message.
    Function<void(bool)> wake = {};  // Set while it waits for a turn.
  };

  // Empty if there is nothing to tell.
  std::string NextMessage(Watch& watch, std::string_view prefix) const;
  template <typename Condition>
  void WakeIf(Condition condition);

  const Node& node_;
  const StateMachine& machine_;
  const ReplicaOptions& options_;
  Function<void()> step_soon_;
  std::list<Watch> watches_;
};

}  // namespace flit::raft
