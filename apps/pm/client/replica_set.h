// The Pipe of a client that writes a replicated region.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "flit/apps/pm/client/link.h"

namespace flit::pm::internal {

// Gives every replica the same operations, and completes each commit at a quorum.
//
// It also keeps the zones in the stamp true (replica_zones.cc). A zone is stamped as `writing`
// before it is written, and cleared once every voter has drained it and it has been left alone for
// a while, or at a clean close. That is how a later Vote tells an unfinished write from damage.
class ReplicaSet final : public Pipe, public std::enable_shared_from_this<ReplicaSet> {
 public:
  enum class Role : uint8_t {
    kOut,
    kCopying,    // Takes writes, but no checks, since its data may differ.
    kFollowing,  // Equal to the voters, and takes all but marks.
    kVoting,
  };

  struct Replica {
    Place place;
    Role role = Role::kOut;
    std::shared_ptr<Pipe> pipe;
    absl::Status status;  // Why it is out.
    size_t unanswered = 0;
    uint64_t confirmed = 0;  // The number of the last commit that it has finished.
  };

  // All are out at first. `region` has the stamp that voters are to carry.
  ReplicaSet(Endpoint& endpoint, std::vector<Place> places, size_t quorum,
             const Description& region);

  void Push(const Operation& operation) override;
  void Commit(Completion done) override;
  void Close(const absl::Status& why, Function<void()> done) override;

  const absl::Status& status() const override { return status_; }
  // The bytes queued for the slowest replica of the quorum. One that is further behind than the
  // limit is dropped.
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
  // Stamps a replica that has been made equal, and makes it a voter. The caller commits its pipe.
  void Promote(Replica& replica);
  // Call it when that commit has succeeded. Once all are voters, none has missed anything.
  void NoteRepaired();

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
    uint64_t number = 0;  // Zero for a read.
    Zones summed;         // What its checksum or read covers.
    size_t needed = 0;    // How many answers must agree.
    size_t awaited = 0;
    std::vector<Answer> answers;
    absl::Status error;
    std::optional<absl::StatusOr<MsgBuf>> outcome;
    std::optional<uint32_t> agreed;  // The outcome's CRC32C, to check late answers against.
  };

  size_t voters() const;
  void Ask(Replica& replica, const std::shared_ptr<Round>& round);
  void Count(Round& round, Answer answer);
  void DropIfStill(Replica& replica, const std::shared_ptr<Pipe>& pipe, const absl::Status& why);
  void Outvote(const Round& round, const Answer& answer);
  void Settle();

  void StampVoters();
  void AnnounceWrite(Range range);
  bool HasConfirmed(const Replica& replica, uint64_t commit) const;
  void ClearWriting(const Zones& zones, uint64_t commit);
  void ClearQuietZonesSoon();
  void ClearQuietZones();
  bool ClearDrainedZones();
  void CloseOnceStamped(std::shared_ptr<Pipe> pipe, const absl::Status& why, Function<void()> done);

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  std::vector<Replica> replicas_;
  const size_t quorum_;
  Description region_;

  std::optional<Operation> read_;  // Waits for its commit, since only voters are asked.
  bool mark_due_ = false;
  uint64_t commits_ = 0;  // Not counting reads.
  Zones summed_;          // By the checksum that waits for its commit.
  Zones undrained_;       // Written since the last persistent drain.
  Zones quiet_;           // Drained by commit `quiet_commit_`, and not written since.
  uint64_t quiet_commit_ = 0;
  bool clearing_due_ = false;
  std::deque<std::shared_ptr<Round>> rounds_;
  Range watched_;
  std::vector<Range> overwritten_;
  RegionStats past_;  // The totals of pipes that were dropped.
  absl::Status status_;
};

void PushStamp(Pipe& pipe, const Stamp& stamp);

}  // namespace flit::pm::internal
