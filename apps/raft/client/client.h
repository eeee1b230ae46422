// The client of the Raft key-value store.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/raft/kv/command.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft {

class Operations;

// Finds the leader, follows it from node to node, and sends again whatever is unanswered: a write
// applies once however often it is sent. Every operation is linearizable. Those that are under way
// together, up to kLanes of which are sent at once, may take effect in any order.
// It keeps to the first cluster that it finds: a new one at the same addresses counts as no leader.
//
// Use it on its endpoint's thread. The endpoint must stay in place, and outlive it. `done` runs
// exactly once, from a poll; apps::Block makes a blocking call of any of these. Errors:
// - INVALID_ARGUMENT: over a size limit.
// - RESOURCE_EXHAUSTED: the store is full. The write has not been applied, and never will be.
// - UNAVAILABLE: no leader within the timeout. A write has not been applied, and never will be.
// - DEADLINE_EXCEEDED: the time, the session or the store's room ran out while a try was
//   unanswered. A write may have been applied, or yet be.
// - CANCELLED: the client was destroyed. A write may have been applied, or yet be.
class Client {
 public:
  using Done = Function<void(absl::Status)>;

  // One node's address is enough, though only the nodes named here are asked who leads.
  Client(Endpoint& endpoint, const std::vector<std::string>& addresses,
         Duration timeout = std::chrono::seconds(10));
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void Put(std::string_view key, std::string_view value, Done done);
  // NOT_FOUND if the key is absent, for these two.
  void Get(std::string_view key, Function<void(absl::StatusOr<std::string>)> done);
  void Delete(std::string_view key, Done done);
  // Stores `value` if the key holds `expected`, or with nullopt if it is absent. Otherwise
  // FAILED_PRECONDITION.
  void CompareAndSwap(std::string_view key, std::optional<std::string_view> expected,
                      std::string_view value, Done done);

 private:
  void Write(const Command& command, Done done);

  std::shared_ptr<Operations> operations_;
};

}  // namespace flit::raft
