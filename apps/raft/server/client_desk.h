// Holds clients' requests from their arrival at a leader until they are answered.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/server/state_machine.h"
#include "flit/rpc/request.h"

namespace flit::raft {

class ClientDesk {
 public:
  ClientDesk(Node& node, const StateMachine& machine, const ReplicaOptions& options);

  // Every node holds the whole store, so the lowest of their limits applies.
  void SetMemoryLimit(NodeId node, size_t bytes);
  void ForgetLimitsOfRemovedNodes();

  // The command or the key is the first `bytes` of the request.
  void OnWrite(Request request, size_t bytes, bool disk_is_behind);
  void OnRead(Request request, size_t bytes);
  // Runs `then` with true once the store may be read, or with false if this node does not lead.
  void WhenReadable(Function<void(bool)> then);
  static void Answer(Request request, Outcome outcome, std::string_view rest = {});

  // Call before applying anything: once the node is deposed, an index may get another entry.
  void CheckLeadership();
  void OnApplied(Index index, const Store::Result& result);
  void AnswerReads();
  // Sends all that wait to look for another leader.
  void TurnAway();

 private:
  struct PendingWrite {
    Index index;
    size_t growth;
    Request request;
  };
  struct PendingRead {
    ReadPoint point;
    size_t key_bytes;
    Request request;
  };

  struct PendingTask {
    ReadPoint point;
    Function<void(bool)> then;
  };

  void FindTightest();
  // Returns true if this node leads and has room. Otherwise answers the request with a refusal.
  bool Admit(Request& request, bool busy = false);
  // Gives the bytes to set aside for `command`. If the store has no room, answers it instead.
  std::optional<size_t> FindRoom(Request& request, const Command& command);
  Index ProposeSession(Command command);

  Node& node_;
  const StateMachine& machine_;
  const ReplicaOptions& options_;
  Term term_ = 0;  // The term in which the waiting requests arrived.
  std::deque<PendingWrite> writes_;
  size_t write_bytes_ = 0;
  size_t pending_growth_ = 0;               // What `writes_` may add to the store.
  std::map<NodeId, size_t> memory_limits_;  // Of the other nodes that have said.
  size_t memory_limit_;                     // The lowest of those and this node's.
  NodeId tightest_ = kNobody;               // Whose that is, if another's.
  std::deque<PendingRead> reads_;
  std::deque<PendingTask> tasks_;
};

}  // namespace flit::raft
