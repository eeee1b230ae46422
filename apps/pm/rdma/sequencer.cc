#include "flit/apps/pm/rdma/sequencer.h"

#include <algorithm>
#include <utility>

namespace flit::pm::internal {

void Sequencer::Push(const Operation& operation) {
  if (!status_.ok()) return;
  for (const Planner::Step& step : planner_.Plan(operation)) {
    if (const Operation* call = std::get_if<Operation>(&step)) {
      queue_.push_back({*call, {call->bytes().begin(), call->bytes().end()}});
    } else if (const Move& move = std::get<Move>(step); move.kind == Move::Kind::kWrite) {
      QueueWrite(
          move, operation.bytes().subspan(move.range.offset - operation.offset, move.range.length));
    } else {
      queue_.push_back({move});
    }
  }
}

void Sequencer::QueueWrite(Move move, std::span<const std::byte> bytes) {
  if (unstaged_bytes_ == 0) move.staged = lane_->Stage(bytes);
  queue_.push_back({move});
  if (move.staged != nullptr) return;
  queue_.back().bytes.assign(bytes.begin(), bytes.end());
  unstaged_bytes_ += bytes.size();
}

void Sequencer::Commit(Pipe::Completion done) {
  if (status_.ok()) {
    queue_.push_back({std::move(done)});
  } else {
    waiters_.push_back({std::move(done)});
  }
}

absl::Status Sequencer::Advance() {
  if (!status_.ok()) return absl::OkStatus();
  absl::Status polled = awaits_lane() ? lane_->Poll() : absl::OkStatus();
  moves_completed_ = lane_->completed();
  if (!polled.ok()) return polled;
  for (; !queue_.empty(); queue_.pop_front()) {
    Queued& next = queue_.front();
    if (!std::visit([&](auto& what) { return Start(what, next.bytes); }, next.what)) break;
  }
  CommitCalls();
  return lane_->Send();
}

bool Sequencer::Start(Move& move, std::vector<std::byte>& bytes) {
  CommitCalls();
  const bool atomic = move.kind == Move::Kind::kAtomicWrite;
  if (replies_ < (atomic ? replies_asked_ : replies_before_moves_)) return false;
  if (move.kind == Move::Kind::kWrite && move.staged == nullptr) {
    move.staged = lane_->Stage(bytes);
    if (move.staged == nullptr) return false;
    unstaged_bytes_ -= bytes.size();
  }
  return lane_->Add(move);
}

bool Sequencer::Start(Operation& call, std::vector<std::byte>& bytes) {
  if (awaits_lane()) return false;
  call.data = bytes.data();
  calls_.Push(call);
  calls_need_commit_ = true;
  if (call.kind != Kind::kDrain && call.kind != Kind::kWritten) {
    replies_before_moves_ = replies_asked_ + 1;
  }
  return true;
}

bool Sequencer::Start(Pipe::Completion& done, std::vector<std::byte>&) {
  CommitCalls();
  waiters_.push_back({std::move(done), lane_->added(), replies_asked_});
  return true;
}

void Sequencer::CommitCalls() {
  if (!std::exchange(calls_need_commit_, false)) return;
  ++replies_asked_;
  calls_.Commit(new_reply_());
}

void Sequencer::OnReply(absl::StatusOr<MsgBuf> reply) {
  if (!reply.ok()) Fail(reply.status());
  if (!status_.ok()) return;
  ++replies_;
  // An operation that gives bytes is followed by a commit, which is the first to await this reply.
  const auto waiter = std::ranges::lower_bound(waiters_, replies_, {}, &Waiter::replies);
  if (waiter != waiters_.end() && waiter->replies == replies_) waiter->result = *std::move(reply);
}

void Sequencer::Fail(const absl::Status& why) {
  if (!status_.ok()) return;
  status_ = why;
  final_stats_ = lane_->stats();
  lane_.reset();
  for (Queued& queued : queue_) {
    if (auto* done = std::get_if<Pipe::Completion>(&queued.what)) {
      waiters_.push_back({std::move(*done)});
    }
  }
  queue_.clear();
}

void Sequencer::Deliver() {
  while (!waiters_.empty()) {
    const bool finished =
        waiters_.front().moves <= moves_completed_ && waiters_.front().replies <= replies_;
    if (!finished && status_.ok()) return;
    Waiter waiter = std::move(waiters_.front());
    waiters_.pop_front();
    if (!waiter.done) continue;
    if (finished) {
      waiter.done(std::move(waiter.result));
    } else {
      waiter.done(status_);
    }
  }
}

uint64_t Sequencer::queued_bytes() const {
  return lane_ == nullptr ? 0 : unstaged_bytes_ + lane_->staged_bytes();
}

void Sequencer::AddStatsTo(RegionStats& stats) const {
  const RegionStats own = lane_ == nullptr ? final_stats_ : lane_->stats();
  stats.rdma_writes += own.rdma_writes;
  stats.rdma_reads += own.rdma_reads;
  stats.rdma_flushes += own.rdma_flushes;
  stats.rdma_atomic_writes += own.rdma_atomic_writes;
}

}  // namespace flit::pm::internal
