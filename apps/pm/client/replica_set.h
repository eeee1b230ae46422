#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "flit/apps/pm/client/link.h"

namespace flit::pm::internal {

// Gives every replica the same operations, and completes each commit at a quorum.
class ReplicaSet final : public Pipe, public std::enable_shared_from_this<ReplicaSet> {
 public:
  enum class Role : uint8_t {
    kOut,
    kCopying,    // Takes writes, but its data may differ, so it checks nothing.
    kFollowing,  // Equal, and takes all but marks.
    kVoting,
  };

  struct Replica {
    Place place;
    Role role = Role::kOut;
    std::shared_ptr<Pipe> pipe;
    absl::Status status;  // Why it is out.
    size_t unanswered = 0;
  };

  // All are out at first. `region` has the stamp that voters are to carry.
  ReplicaSet(Endpoint& endpoint, std::vector<Place> places, size_t quorum,
             const Description& region);

  void Push(const Operation& operation) override;
  void Commit(Completion done) override;
  void Close(const absl::Status& why, Function<void()> done) override;

  const absl::Status& status() const override { return status_; }
  // That of the quorum's slowest. A replica that falls further behind than the limit is dropped.
  uint64_t queued_bytes() const override;
  void AddStatsTo(RegionStats& stats) const override;

  std::vector<ReplicaInfo> Describe() const;

  // The rest is for opening and repair.
  Endpoint& endpoint() const { return endpoint_; }
  const Description& region() const { return region_; }
  void PromiseDurability(Durability durability) { region_.durability = durability; }
  std::span<Replica> replicas() { return replicas_; }
  // OK, or UNAVAILABLE and why a replica is out.
  absl::Status CheckQuorum() const;
  void Drop(Replica& replica, const absl::Status& why);

  // Notes which parts of `range` are written from now on, and gives those noted since the last
  // call.
  std::vector<Range> WatchWrites(Range range);

  bool repairing = false;
  uint64_t repaired_bytes = 0;

 private:
  struct Answer {
    Replica* from;
    std::shared_ptr<Pipe> pipe;
    MsgBuf bytes;
  };

  // One commit.
  struct Round {
    Completion done;
    size_t needed = 0;  // Answers that agree.
    size_t awaited = 0;
    std::vector<Answer> answers;
    absl::Status error;
    std::optional<absl::StatusOr<MsgBuf>> outcome;
    std::optional<std::string> agreed;  // Kept for late answers, where there is more than one.
  };

  size_t voters() const;
  void Ask(Replica& replica, const std::shared_ptr<Round>& round);
  void Count(Round& round, Answer answer);
  void DropIfStill(Replica& replica, const std::shared_ptr<Pipe>& pipe, const absl::Status& why);
  void Outvote(const Answer& answer);
  void Settle();

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  std::vector<Replica> replicas_;
  const size_t quorum_;
  Description region_;

  std::optional<Operation> read_;  // Waits for its commit, which chooses whom to ask.
  bool mark_due_ = false;
  std::deque<std::shared_ptr<Round>> rounds_;
  Range watched_;
  std::vector<Range> overwritten_;
  RegionStats past_;  // Of pipes that were dropped.
  absl::Status status_;
};

void PushStamp(Pipe& pipe, const Stamp& stamp);

}  // namespace flit::pm::internal
