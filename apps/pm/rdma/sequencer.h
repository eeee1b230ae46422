// Keeps one order across a lane and a pipe of calls, each of which knows only its own:
//  - a call waits for every earlier move;
//  - a move waits for every earlier call, except that all but an atomic write may pass a drain.
// It has no clock, and does nothing unless it is asked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <variant>
#include <vector>

#include "flit/apps/pm/client/pipe.h"
#include "flit/apps/pm/rdma/lane.h"
#include "flit/apps/pm/rdma/planner.h"

namespace flit::pm::internal {

class Sequencer {
 public:
  // `new_reply` makes the completion for a commit of `calls`, which must lead to OnReply.
  Sequencer(Path path, std::unique_ptr<Lane> lane, Pipe& calls,
            Function<Pipe::Completion()> new_reply)
      : planner_(path), lane_(std::move(lane)), calls_(calls), new_reply_(std::move(new_reply)) {}

  // These mean what Pipe's do, but only queue the work for Advance().
  void Push(const Operation& operation);
  void Commit(Pipe::Completion done);

  // Takes the lane's completions, and starts whatever may start. If the lane has failed, it returns
  // the error, and the caller must call Fail().
  absl::Status Advance();
  void OnReply(absl::StatusOr<MsgBuf> reply);
  // Destroys the lane. Only the first failure counts.
  void Fail(const absl::Status& why);
  // Runs the completions of the commits that have finished, or failed. They may use this object.
  void Deliver();

  const absl::Status& status() const { return status_; }
  bool awaits_lane() const { return lane_ != nullptr && lane_->completed() < lane_->added(); }
  uint64_t moves_completed() const { return moves_completed_; }
  uint64_t queued_bytes() const;
  void AddStatsTo(RegionStats& stats) const;

 private:
  struct Queued {
    std::variant<Move, Operation, Pipe::Completion> what;
    std::vector<std::byte> bytes = {};  // A call's payload, or a write that is not staged yet.
  };

  // A commit that finishes once this many moves have completed and this many replies have come.
  struct Waiter {
    Pipe::Completion done;
    uint64_t moves = UINT64_MAX;
    uint64_t replies = UINT64_MAX;
    MsgBuf result = {};
  };

  void QueueWrite(Move move, std::span<const std::byte> bytes);
  // Each gives false if it must wait.
  bool Start(Move& move, std::vector<std::byte>& bytes);
  bool Start(Operation& call, std::vector<std::byte>& bytes);
  bool Start(Pipe::Completion& done, std::vector<std::byte>& bytes);
  void CommitCalls();

  Planner planner_;
  std::unique_ptr<Lane> lane_;
  Pipe& calls_;
  Function<Pipe::Completion()> new_reply_;

  absl::Status status_;
  std::deque<Queued> queue_;
  std::deque<Waiter> waiters_;
  uint64_t unstaged_bytes_ = 0;
  uint64_t moves_completed_ = 0;
  bool calls_need_commit_ = false;
  uint64_t replies_asked_ = 0;
  uint64_t replies_ = 0;
  uint64_t replies_before_moves_ = 0;  // The next move waits for this many replies.
  RegionStats final_stats_;            // Kept when the lane is destroyed.
};

}  // namespace flit::pm::internal
