// The part of Replica that bounds its memory and files, by compacting and by holding writes back.

#include <algorithm>
#include <utility>

#include "flit/apps/raft/server/replica.h"

namespace flit::raft {
namespace {

// In election timeouts. It is less than a leader waits for an append, so that a node does not
// collect the repeats of one that it cannot answer.
constexpr uint64_t kDiskPatience = 20;

}  // namespace

size_t Replica::KeptBytes() const {
  return std::max(options_.kept_bytes, machine_.store().bytes());
}

// A node without a disk forgets entries without a snapshot. It takes one only when a follower needs
// it.
void Replica::Compact() {
  const size_t kept_bytes = KeptBytes();
  node_.Compact(std::min(machine_.needed_after(), prepared_.value_or(UINT64_MAX)), kept_bytes,
                kept_bytes + options_.catch_up_bytes, watches_.wanted_after());
  machine_.ForgetUpTo(node_.log().base().index);
  // Wait until the node has caught up, as after a restart, or most of the log would just be
  // rewritten.
  const Index due = std::max(node_.commit(), std::min(recovered_index_, node_.log().last_index()));
  if (storage_ == nullptr || compacting_ || machine_.applied() < due ||
      machine_.applied() == storage_->snapshot_index() ||
      storage_->grown_bytes() < std::max(options_.snapshot_bytes, machine_.store().bytes())) {
    return;
  }
  compacting_ = true;
  machine_.TakeSnapshot([this](const std::shared_ptr<const Snapshot>& snapshot) {
    prepared_ = snapshot->position.index;
    storage_->Prepare(snapshot, [this, position = snapshot->position] {
      storage_->Compact(position, node_.vote(), node_.log());
      prepared_.reset();
      WhenDurable([this] { compacting_ = false; });
      StepSoon();
    });
  });
}

// The entries that follow a snapshot cannot be forgotten until it is stored.
bool Replica::SnapshotIsBehind() const {
  return prepared_ && node_.log().base().index >= *prepared_ &&
         node_.log().bytes() > KeptBytes() + options_.catch_up_bytes;
}

// Followers commit without their leader's disk, so waiting for commits does not bound this.
bool Replica::DiskIsBehind() const {
  return storage_ != nullptr &&
         (storage_->pending_bytes() >= options_.uncommitted_bytes || SnapshotIsBehind());
}

// A stalled node steps aside for the others. A single node has no others, so it never counts as
// stalled.
bool Replica::DiskIsStalled() const {
  if (storage_ == nullptr || node_.roster().voters() == 1) return false;
  const uint64_t ticks = std::max(storage_->waited_ticks(), snapshot_behind_ticks_);
  return ticks * options_.heartbeat >= kDiskPatience * options_.election_timeout;
}

void Replica::WatchDisk() {
  if (storage_ == nullptr) return;
  storage_->Tick();
  snapshot_behind_ticks_ = SnapshotIsBehind() ? snapshot_behind_ticks_ + 1 : 0;
  const bool stalled = DiskIsStalled();
  if (std::exchange(reported_stall_, stalled) == stalled) return;
  options_.on_event(stalled ? "the disk has stalled; this node takes no part until it moves"
                            : "the disk moves again");
}

}  // namespace flit::raft
