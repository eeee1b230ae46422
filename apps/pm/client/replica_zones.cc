// The part of ReplicaSet that records, in the replicas' stamps, which zones are being written.

#include <algorithm>
#include <chrono>
#include <utility>

#include "flit/apps/pm/client/replica_set.h"

namespace flit::pm::internal {
namespace {

// Writing to a cleared zone costs a stamp, so a zone stays `writing` for one to two times this.
constexpr Duration kQuietTime = std::chrono::milliseconds(250);
constexpr Duration kLastStampPatience = std::chrono::seconds(1);

}  // namespace

// A failure shows at the next commit.
void ReplicaSet::StampVoters() {
  for (Replica& replica : replicas_) {
    if (replica.role == Role::kVoting) PushStamp(*replica.pipe, region_.stamp);
  }
}

// A server makes a stamp durable before it runs what follows.
void ReplicaSet::AnnounceWrite(Range range) {
  if (replicas_.size() == 1) return;
  const Zones zones = ZonesOf(region_.size, range);
  undrained_ |= zones;
  quiet_ &= ~zones;
  if ((zones & ~region_.stamp.writing).none()) return;
  region_.stamp.writing |= zones;
  StampVoters();
}

void ReplicaSet::NoteRepaired() {
  if (!status_.ok() || voters() < replicas_.size()) return;
  region_.stamp.since = region_.stamp.generation;
  region_.stamp.missed.reset();
  StampVoters();
}

bool ReplicaSet::HasConfirmed(const Replica& replica, uint64_t commit) const {
  return replica.role == Role::kVoting && replica.confirmed >= commit;
}

// `commit` drained `zones`. Replicas that have not finished it count as having missed them.
void ReplicaSet::ClearWriting(const Zones& zones, uint64_t commit) {
  const auto confirmed = [&](const Replica& replica) { return HasConfirmed(replica, commit); };
  region_.stamp.writing &= ~zones;
  if (!std::ranges::all_of(replicas_, confirmed)) region_.stamp.missed |= zones;
  for (Replica& replica : replicas_) {
    if (confirmed(replica)) PushStamp(*replica.pipe, region_.stamp);
  }
}

void ReplicaSet::ClearQuietZonesSoon() {
  if (clearing_due_ || (region_.stamp.writing & ~undrained_).none()) return;
  clearing_due_ = true;
  endpoint_.RunAfter(kQuietTime, [weak = weak_from_this()] {
    if (const std::shared_ptr<ReplicaSet> self = weak.lock()) self->ClearQuietZones();
  });
}

void ReplicaSet::ClearQuietZones() {
  clearing_due_ = false;
  if (!status_.ok() || voters() < quorum_) return;
  const bool lagging = std::ranges::any_of(replicas_, [&](const Replica& replica) {
    return replica.role == Role::kVoting && !HasConfirmed(replica, quiet_commit_);
  });
  if (!lagging) {
    if (quiet_.any()) ClearWriting(quiet_, quiet_commit_);
    quiet_ = region_.stamp.writing & ~undrained_;
    quiet_commit_ = commits_;
  }
  ClearQuietZonesSoon();
}

// For a clean close. Gives whether it has pushed a stamp.
bool ReplicaSet::ClearDrainedZones() {
  const Zones drained = region_.stamp.writing & ~undrained_;
  if (!status_.ok() || !rounds_.empty() || drained.none()) return false;
  ClearWriting(drained, commits_);
  return true;
}

void ReplicaSet::CloseOnceStamped(std::shared_ptr<Pipe> pipe, const absl::Status& why,
                                  Function<void()> done) {
  const auto pending = std::make_shared<Function<void()>>(std::move(done));
  Pipe& stamping = *pipe;
  const auto close = [pipe = std::move(pipe), why, pending] {
    if (*pending) pipe->Close(why, std::exchange(*pending, nullptr));
  };
  endpoint_.RunAfter(kLastStampPatience, close);
  stamping.Commit([close](const absl::StatusOr<MsgBuf>&) { close(); });
}

}  // namespace flit::pm::internal
