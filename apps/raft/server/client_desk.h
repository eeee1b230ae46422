#pragma once

#include <deque>

#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/server/state_machine.h"
#include "flit/rpc/request.h"

namespace flit::raft {

// Clients' requests, from their arrival at a leader to their answers.
class ClientDesk {
 public:
  ClientDesk(Node& node, const StateMachine& machine, const ReplicaOptions& options)
      : node_(node), machine_(machine), options_(options) {}

  // The command or the key is the first `bytes` of the request.
  void OnWrite(Request request, size_t bytes, bool disk_is_behind);
  void OnRead(Request request, size_t bytes);
  // Sends its client to look for another leader.
  static void TurnAway(Request request);

  // Call before applying anything: once the node is deposed, an index may get another entry.
  void CheckLeadership();
  void OnApplied(Index index, const Store::Result& result);
  void AnswerReads();
  // Sends all that wait to look for another leader.
  void TurnAway();

 private:
  struct PendingWrite {
    Index index;
    Request request;
  };
  struct PendingRead {
    ReadPoint point;
    size_t key_bytes;
    Request request;
  };

  // Answers it, unless this node leads and has room.
  bool Admit(Request& request, bool busy = false);
  Index ProposeSession(Command command);

  Node& node_;
  const StateMachine& machine_;
  const ReplicaOptions& options_;
  Term term_ = 0;  // Of those that wait.
  std::deque<PendingWrite> writes_;
  size_t write_bytes_ = 0;
  std::deque<PendingRead> reads_;
};

}  // namespace flit::raft
