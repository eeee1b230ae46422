// The implementation of Client: sessions, retries and timeouts.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/raft/client/leader_search.h"
#include "flit/apps/raft/kv/command.h"

namespace flit::raft {

struct Answer {
  Outcome outcome;        // kDone, kAbsent or kMismatch.
  std::string_view rest;  // Valid during the callback.
};

// A client's unfinished operations: gives writes their session and lane, and sends each until a
// leader has answered it or its time is up.
class Operations : public std::enable_shared_from_this<Operations> {
 public:
  using Done = Function<void(const absl::StatusOr<Answer>&)>;

  Operations(Endpoint& endpoint, const std::vector<std::string>& addresses, Duration timeout);

  // If `check` is an error, only reports that.
  void Start(MethodId method, std::string request, const absl::Status& check, Done done);
  void Close();

  const std::shared_ptr<LeaderSearch>& search() const { return search_; }

 private:
  struct Operation {
    MethodId method = 0;
    std::string request;
    Done done;
    Instant deadline;
    bool needs_session = false;
    std::optional<uint8_t> lane;
    uint64_t session = 0;
    bool may_have_applied = false;  // In an attempt that is over.
    CallId call = {};               // While an attempt is under way.
  };
  using Table = std::map<uint64_t, Operation>;

  uint64_t Add(MethodId method, std::string request, Done done);
  void Pump();
  void OpenSession();
  void Send(uint64_t id, Operation& operation);
  void OnReply(uint64_t id, uint64_t reign, const absl::StatusOr<MsgBuf>& reply);
  void FreeLane(Operation& operation);
  void Finish(Table::iterator found, const absl::StatusOr<Answer>& answer);
  void OnNewLeader();
  void Search();
  void Watch();
  void Expire();

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  const Duration timeout_;
  std::shared_ptr<LeaderSearch> search_;  // Null once closed.

  Table table_;
  uint64_t next_id_ = 1;
  std::deque<uint64_t> unsent_;  // Those that are being sent again come first.
  size_t in_flight_ = 0;
  std::string sent_to_;  // The leader that the attempts under way are meant for.

  std::optional<uint64_t> session_;
  bool opening_session_ = false;
  std::vector<uint8_t> free_lanes_;
  uint64_t sequence_ = 0;

  bool watching_ = false;
  // This and `searched_` cover the time since the watch timer last fired.
  bool progressed_ = false;
  bool searched_ = false;
};

}  // namespace flit::raft
