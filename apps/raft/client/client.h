// The client of the Raft key-value store.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flit/apps/raft/client/feed.h"
#include "flit/apps/raft/kv/command.h"
#include "flit/apps/raft/kv/pieces.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft {

class Operations;

// Keys and their values, in the order of their bytes, as they were at one index of the log.
struct Listing {
  Index index = 0;
  std::vector<std::pair<std::string, std::string>> pairs;
};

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

  // One node's address is enough. The client learns the others, and follows as they change.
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

  // The keys that start with `prefix`. Without `with_values`, the values are empty.
  void List(std::string_view prefix, bool with_values,
            Function<void(absl::StatusOr<Listing>)> done);
  // The same in pieces for ForEachPair, in no order, so that they need not all be in memory. If the
  // node that sends them fails, `on_start` runs again, and the pieces before that are void. An
  // error from either callback ends it.
  void Scan(std::string_view prefix, bool with_values, Function<absl::Status(Index)> on_start,
            Function<absl::Status(std::string_view piece)> on_piece, Done done);

  struct Watcher {
    // Runs once, with the index after which changes will be told.
    Function<void(Index)> on_start = {};
    // Runs once for each change, in the log's order, whichever node leads. An error ends the watch.
    Function<absl::Status(const Change&)> on_change = {};
    // OUT_OF_RANGE: the log no longer has the next change, so list the keys and watch from there.
    Done done = {};
  };
  // Watches the keys that start with `prefix`, from now or from an index, such as a Listing's. The
  // function that it gives ends the watch with CANCELLED.
  Function<void()> Watch(std::string_view prefix, std::optional<Index> after, Watcher watcher);

  // These end once the cluster has committed the wish, which it then carries out by itself. Asking
  // twice is harmless, and adding a node that is still leaving keeps it. INVALID_ARGUMENT also says
  // why a change is refused.
  void AddMember(std::string_view address, Function<void(absl::StatusOr<NodeId>)> done);
  void RemoveMember(NodeId id, Done done);

  // The address of the latest leader that it has found, or empty.
  const std::string& leader() const;

 private:
  std::weak_ptr<Feed> StartFeed(std::string_view prefix, Feed::Reader reader);
  void ChangeMember(const MemberChange& change, Function<void(absl::StatusOr<NodeId>)> done);
  void Write(const Command& command, Done done);

  Endpoint& endpoint_;
  const Duration timeout_;
  std::shared_ptr<Operations> operations_;
  std::vector<std::weak_ptr<Feed>> feeds_;
};

}  // namespace flit::raft
