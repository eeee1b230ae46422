#include "flit/apps/pm/client/replica_set.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {

void PushStamp(Pipe& pipe, const Stamp& stamp) {
  std::string bytes;
  apps::ByteWriter writer(bytes);
  stamp.AppendTo(writer);
  Operation operation = Operation::Write(0, apps::AsBytes(bytes));
  operation.kind = Kind::kStamp;
  pipe.Push(operation);
}

ReplicaSet::ReplicaSet(Endpoint& endpoint, std::vector<Place> places, size_t quorum,
                       const Description& region)
    : endpoint_(endpoint), mailbox_(endpoint.mailbox()), quorum_(quorum), region_(region) {
  for (Place& place : places) replicas_.push_back({.place = std::move(place)});
}

void ReplicaSet::Push(const Operation& operation) {
  if (!status_.ok()) return;
  if (operation.kind == Kind::kRead) {
    read_ = operation;
    summed_ |= ZonesOf(region_.size, operation.range());
    return;
  }
  const bool writes = operation.kind == Kind::kWrite || operation.kind == Kind::kAtomicWrite;
  const bool drains = operation.kind == Kind::kDrain;
  if (writes && watched_.Overlaps(operation.range())) overwritten_.push_back(operation.range());
  if (writes) AnnounceWrite(operation.range());
  if (operation.kind == Kind::kSumPart || operation.kind == Kind::kChecksum) {
    summed_ |= ZonesOf(region_.size, operation.range());
  }
  const bool persists = drains && operation.flush_type() != FlushType::kVisibility;
  if (persists) undrained_.reset();
  // With a quorum of all, every replica of a generation holds all that was acknowledged in it.
  mark_due_ |= persists && quorum_ < replicas_.size();

  for (Replica& replica : replicas_) {
    if (replica.role < (writes || drains ? Role::kCopying : Role::kFollowing)) continue;
    replica.pipe->Push(operation);
    if (replica.pipe->queued_bytes() > replica.place.options.max_queued_bytes) {
      Drop(replica, absl::ResourceExhaustedError("it fell too far behind"));
    }
  }
}

void ReplicaSet::Commit(Completion done) {
  const std::shared_ptr<Round> round =
      rounds_.emplace_back(std::make_shared<Round>(std::move(done)));
  const std::optional<Operation> read = std::exchange(read_, std::nullopt);
  if (const absl::Status quorum = CheckQuorum(); !status_.ok() || !quorum.ok()) {
    round->outcome.emplace(status_.ok() ? quorum : status_);
    return apps::Defer(mailbox_, [self = shared_from_this()] { self->Settle(); });
  }
  const bool marks = !read && std::exchange(mark_due_, false);
  if (marks) ++region_.stamp.mark;
  if (!read) round->number = ++commits_;
  round->summed = std::exchange(summed_, {});
  ClearQuietZonesSoon();
  // Voters are equal unless one is damaged, so a majority settles a read whatever the quorum.
  round->needed = read ? replicas_.size() / 2 + 1 : quorum_;
  for (Replica& replica : replicas_) {
    if (replica.role == Role::kVoting) {
      if (read) replica.pipe->Push(*read);
      if (marks) PushStamp(*replica.pipe, region_.stamp);
      Ask(replica, round);
    } else if (replica.role == Role::kFollowing) {
      replica.pipe->Commit({});
    }
  }
}

void ReplicaSet::Ask(Replica& replica, const std::shared_ptr<Round>& round) {
  ++round->awaited;
  ++replica.unanswered;
  replica.pipe->Commit([self = shared_from_this(), round, &replica,
                        pipe = replica.pipe](absl::StatusOr<MsgBuf> bytes) {
    --round->awaited;
    --replica.unanswered;
    if (bytes.ok()) {
      replica.confirmed = std::max(replica.confirmed, round->number);
      self->Count(*round, {&replica, pipe, *std::move(bytes)});
    } else {
      round->error.Update({bytes.status().code(),
                           absl::StrCat(replica.place.address, ": ", bytes.status().message())});
      self->DropIfStill(replica, pipe, bytes.status());
    }
    if (!round->outcome && round->answers.size() + round->awaited < round->needed) {
      round->outcome.emplace(round->error);
    } else if (!round->outcome && round->awaited == 0) {
      round->outcome.emplace(absl::DataLossError(
          "the replicas differ, so one is damaged; open the region anew, which holds a vote"));
    }
    self->Settle();
  });
}

void ReplicaSet::Count(Round& round, Answer answer) {
  if (round.agreed && Crc32c(answer.bytes) != *round.agreed) {
    Outvote(round, answer);
  }
  if (round.outcome) return;
  const auto agrees = [&](const Answer& other) {
    return other.bytes.text() == answer.bytes.text();
  };
  if (static_cast<size_t>(std::ranges::count_if(round.answers, agrees)) + 1 < round.needed) {
    round.answers.push_back(std::move(answer));
    return;
  }
  for (const Answer& other : round.answers) {
    if (!agrees(other)) Outvote(round, other);
  }
  if (round.needed > 1) round.agreed = Crc32c(answer.bytes);
  round.answers.clear();
  round.outcome.emplace(std::move(answer.bytes));
}

void ReplicaSet::Outvote(const Round& round, const Answer& answer) {
  // The read has the right bytes, so keep this voter rather than lose the quorum. The next opening
  // repairs it.
  if (round.number == 0 && voters() <= quorum_) return;
  DropIfStill(*answer.from, answer.pipe,
              absl::DataLossError("its bytes differ from those of the majority"));
  // A new mark makes this replica staler than the others, so that it has no vote on these zones
  // later.
  region_.stamp.missed |= round.summed;
  mark_due_ = true;
  Commit({});
}

void ReplicaSet::Settle() {
  while (!rounds_.empty() && (rounds_.front()->outcome || !status_.ok())) {
    const std::shared_ptr<Round> round = std::move(rounds_.front());
    rounds_.pop_front();
    if (!status_.ok()) round->outcome.emplace(status_);
    status_.Update(round->outcome->status());
    if (Completion done = std::move(round->done)) done(*std::move(round->outcome));
  }
}

void ReplicaSet::Close(const absl::Status& why, Function<void()> done) {
  // Any other reason means that the endpoint is being destroyed, and cannot send a stamp.
  const bool stamped = absl::IsCancelled(why) && ClearDrainedZones();
  status_.Update(why);
  const auto last = std::make_shared<WhenAllHaveClosed>(std::move(done));
  apps::Defer(mailbox_, [self = shared_from_this(), last] { self->Settle(); });
  for (Replica& replica : replicas_) {
    if (replica.pipe == nullptr) continue;
    replica.pipe->AddStatsTo(past_);
    if (stamped && HasConfirmed(replica, commits_)) {
      CloseOnceStamped(std::move(replica.pipe), why, [last] {});
    } else {
      std::exchange(replica.pipe, nullptr)->Close(why, [last] {});
    }
    replica.role = Role::kOut;
    replica.status = why;
  }
}

void ReplicaSet::Drop(Replica& replica, const absl::Status& why) {
  replica.role = Role::kOut;
  replica.status = why;
  if (replica.pipe == nullptr) return;
  replica.pipe->AddStatsTo(past_);
  std::exchange(replica.pipe, nullptr)->Close(why, {});
}

void ReplicaSet::Promote(Replica& replica) {
  replica.pipe->Push(Operation::Drain(FlushType::kPersistence));
  PushStamp(*replica.pipe, region_.stamp);
  replica.role = Role::kVoting;
  replica.confirmed = commits_;
}

void ReplicaSet::DropIfStill(Replica& replica, const std::shared_ptr<Pipe>& pipe,
                             const absl::Status& why) {
  if (replica.pipe == pipe) Drop(replica, why);
}

size_t ReplicaSet::voters() const {
  return std::ranges::count(replicas_, Role::kVoting, &Replica::role);
}

absl::Status ReplicaSet::CheckQuorum() const {
  if (voters() >= quorum_) return absl::OkStatus();
  std::string message = absl::StrCat(quorum_, " replicas are needed, and ", voters(), " take part");
  for (const Replica& replica : replicas_) {
    if (replica.status.ok()) continue;
    absl::StrAppend(&message, "; ", replica.place.address, ": ", replica.status.message());
  }
  return absl::UnavailableError(message);
}

uint64_t ReplicaSet::queued_bytes() const {
  absl::InlinedVector<uint64_t, 8> queues;
  for (const Replica& replica : replicas_) {
    if (replica.role == Role::kVoting) queues.push_back(replica.pipe->queued_bytes());
  }
  std::ranges::sort(queues);
  return queues.size() < quorum_ ? 0 : queues[quorum_ - 1];
}

void ReplicaSet::AddStatsTo(RegionStats& stats) const {
  stats = past_;
  stats.repaired_bytes = repaired_bytes;
  for (const Replica& replica : replicas_) {
    if (replica.pipe != nullptr) replica.pipe->AddStatsTo(stats);
  }
}

std::vector<ReplicaInfo> ReplicaSet::Describe() const {
  std::vector<ReplicaInfo> infos;
  for (const Replica& replica : replicas_) {
    absl::Status status = replica.pipe == nullptr ? replica.status : replica.pipe->status();
    if (replica.role != Role::kVoting)
      status.Update(absl::UnavailableError("it is being repaired"));
    infos.push_back({replica.place.address, status, status.ok() && replica.unanswered > 0});
  }
  return infos;
}

std::vector<Range> ReplicaSet::WatchWrites(Range range) {
  watched_ = range;
  return std::exchange(overwritten_, {});
}

}  // namespace flit::pm::internal
