#include "flit/apps/pm/client/repair.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/client/vote.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

using Role = ReplicaSet::Role;

constexpr uint64_t kChunksAtOnce = 32;

Task<absl::StatusOr<MsgBuf>> Ask(Pipe& pipe, Kind kind, Range range) {
  pipe.Push(Operation::On(kind, range));
  return Committed(pipe);
}

// Copies one replica to another. Both pipes get the application's writes at the same points in
// their order, so a chunk stays equal once it is equal.
class Copier {
 public:
  Copier(ReplicaSet& set, std::shared_ptr<Pipe> source, std::shared_ptr<Pipe> target, Stamp found)
      : set_(set), source_(std::move(source)), target_(std::move(target)), found_(found) {}

  // Marks the target as under repair, so that it cannot be a source until its next stamp. It keeps
  // its generation and mark, because an acknowledged write may have counted on it.
  void FlagTarget() {
    if (std::exchange(flagged_, true)) return;
    found_.set = set_.region().stamp.set;
    found_.replicas = set_.region().stamp.replicas;
    found_.repairing = true;
    PushStamp(*target_, found_);
  }

  Task<absl::Status> Equalise() {
    const uint64_t size = set_.region().size;
    const uint64_t chunk = ChunkBytes(size);
    for (uint64_t offset = 0; offset < size;) {
      // Hashes are of the persistent copy.
      source_->Push(Operation::Drain(FlushType::kPersistence));
      target_->Push(Operation::Drain(FlushType::kPersistence));
      std::vector<Comparison> comparisons;
      for (; offset < size && comparisons.size() < kChunksAtOnce; offset += chunk) {
        const Range range = {offset, std::min(chunk, size - offset)};
        comparisons.emplace_back(range, Ask(*source_, Kind::kHash, range),
                                 Ask(*target_, Kind::kHash, range));
      }
      for (Comparison& comparison : comparisons) {
        const absl::StatusOr<MsgBuf> wanted = co_await comparison.source;
        if (!wanted.ok()) co_return wanted.status();
        const absl::StatusOr<MsgBuf> present = co_await comparison.target;
        if (!present.ok()) co_return present.status();
        if (wanted->text() == present->text()) continue;
        const absl::Status status = co_await Copy(comparison.range);
        if (!status.ok()) co_return status;
      }
    }
    co_return absl::OkStatus();
  }

 private:
  struct Comparison {
    Range range;
    Task<absl::StatusOr<MsgBuf>> source;
    Task<absl::StatusOr<MsgBuf>> target;
  };

  Task<absl::Status> Copy(Range range) {
    set_.WatchWrites(range);
    const absl::StatusOr<MsgBuf> bytes = co_await ReadChunk(*source_, range);
    // What the application wrote after the read is on the target already, and newer.
    std::vector<Range> newer = set_.WatchWrites({});
    if (!bytes.ok()) co_return bytes.status();
    FlagTarget();
    newer.push_back({range.end(), 0});
    std::ranges::sort(newer, {}, &Range::offset);
    uint64_t from = range.offset;
    for (const Range skipped : newer) {
      if (from < skipped.offset) {
        const std::span<const std::byte> gap(bytes->data() + (from - range.offset),
                                             skipped.offset - from);
        target_->Push(Operation::Write(from, gap));
        set_.repaired_bytes += gap.size();
      }
      from = std::max(from, skipped.end());
    }
    const absl::StatusOr<MsgBuf> written = co_await Committed(*target_);
    co_return written.status();
  }

  ReplicaSet& set_;
  const std::shared_ptr<Pipe> source_;
  const std::shared_ptr<Pipe> target_;
  Stamp found_;
  bool flagged_ = false;
};

// The hashes of one chunk, taken at the same point in every replica's order.
struct Inspection {
  Range range;
  std::vector<Task<absl::StatusOr<MsgBuf>>> voters;
  Task<absl::StatusOr<MsgBuf>> witness;
};

Task<absl::Status> CheckAgreement(Inspection& inspection) {
  std::vector<std::string> hashes;
  if (inspection.witness) inspection.voters.push_back(std::move(inspection.witness));
  for (Task<absl::StatusOr<MsgBuf>>& asked : inspection.voters) {
    const absl::StatusOr<MsgBuf> hash = co_await asked;
    if (hash.ok()) hashes.emplace_back(hash->text());
  }
  if (std::ranges::adjacent_find(hashes, std::not_equal_to()) == hashes.end())
    co_return absl::OkStatus();
  co_return absl::DataLossError(absl::StrCat(
      "the replicas differ within the ", inspection.range.length, " bytes from offset ",
      inspection.range.offset,
      ", so one is damaged; nothing was overwritten. Open the region anew, which holds a vote"));
}

// A live repair copies from one voter, so it first checks that no other contradicts that one. If
// there is no other, the target is asked, wherever it has missed no write.
Task<absl::Status> Audit(ReplicaSet& set, std::shared_ptr<Pipe> target, Stamp found) {
  const uint64_t size = set.region().size;
  const uint64_t chunk = ChunkBytes(size);
  for (uint64_t offset = 0; offset < size && set.status().ok();) {
    std::vector<std::shared_ptr<Pipe>> voters;
    for (const ReplicaSet::Replica& replica : set.replicas()) {
      if (replica.role != Role::kVoting) continue;
      voters.push_back(replica.pipe);
      replica.pipe->Push(Operation::Drain(FlushType::kPersistence));
    }
    std::vector<Inspection> inspections;
    for (; offset < size && inspections.size() < kChunksAtOnce; offset += chunk) {
      const Range range = {offset, std::min(chunk, size - offset)};
      Inspection& inspection = inspections.emplace_back(range);
      for (const auto& voter : voters) inspection.voters.push_back(Ask(*voter, Kind::kHash, range));
      if (voters.size() == 1 && IsWitness(found, set.region().stamp, ZonesOf(size, range))) {
        inspection.witness = Ask(*target, Kind::kHash, range);
      }
    }
    for (Inspection& inspection : inspections) {
      const absl::Status status = co_await CheckAgreement(inspection);
      if (!status.ok()) co_return status;
    }
  }
  co_return target->status();
}

Task<absl::Status> Join(ReplicaSet& set, ReplicaSet::Replica& replica, Stamp found, Repair repair) {
  const std::shared_ptr<Pipe> target = replica.pipe;
  if (repair == Repair::kLive) {
    const absl::Status agreed = co_await Audit(set, target, found);
    if (!agreed.ok()) co_return agreed;
  }
  const auto voter = std::ranges::find(set.replicas(), Role::kVoting, &ReplicaSet::Replica::role);
  if (!set.status().ok()) co_return set.status();
  if (voter == set.replicas().end()) co_return set.CheckQuorum();
  const std::shared_ptr<Pipe> source = voter->pipe;
  Copier copier(set, source, target, found);
  if (repair == Repair::kLive) {
    // Wait for the source to store its mark. If the target had a later one, it would be the
    // freshest replica and yet, being under repair, could not be a source.
    const absl::StatusOr<MsgBuf> caught_up = co_await Committed(*source);
    if (!caught_up.ok()) co_return caught_up.status();
    if (!target->status().ok()) co_return target->status();
    copier.FlagTarget();
  }
  replica.role = Role::kCopying;
  absl::Status status;
  if (repair != Repair::kNone) status = co_await copier.Equalise();
  if (!status.ok()) co_return status;
  if (!target->status().ok()) co_return target->status();

  if (repair == Repair::kLive) {
    // The target has skipped the verifies so far, so it is not trusted until they have passed.
    replica.role = Role::kFollowing;
    const absl::StatusOr<MsgBuf> passed = co_await Committed(set);
    if (!passed.ok()) co_return passed.status();
    if (!target->status().ok()) co_return target->status();
  }
  set.Promote(replica);
  const absl::StatusOr<MsgBuf> stamped = co_await Committed(*target);
  co_return stamped.status();
}

}  // namespace

Task<absl::StatusOr<MsgBuf>> Committed(Pipe& pipe) {
  const apps::Later<absl::StatusOr<MsgBuf>> outcome;
  pipe.Commit(outcome.Callback());
  co_return co_await outcome;
}

Task<absl::StatusOr<MsgBuf>> ReadChunk(Pipe& pipe, Range range) {
  absl::StatusOr<MsgBuf> bytes = co_await Ask(pipe, Kind::kRead, range);
  if (!bytes.ok() || bytes->size() == range.length) co_return bytes;
  co_return absl::InternalError("a read gave the wrong size");
}

Task<absl::StatusOr<std::string>> HashAll(std::shared_ptr<Pipe> pipe, uint64_t size,
                                          uint64_t chunk_bytes) {
  std::string hashes;
  for (uint64_t offset = 0; offset < size;) {
    std::vector<Task<absl::StatusOr<MsgBuf>>> asked;
    for (; offset < size && asked.size() < kChunksAtOnce; offset += chunk_bytes) {
      asked.push_back(Ask(*pipe, Kind::kHash, {offset, std::min(chunk_bytes, size - offset)}));
    }
    for (Task<absl::StatusOr<MsgBuf>>& answer : asked) {
      const absl::StatusOr<MsgBuf> hash = co_await answer;
      if (!hash.ok()) co_return hash.status();
      if (hash->size() != sizeof(uint64_t))
        co_return absl::InternalError("a hash has the wrong size");
      hashes += hash->text();
    }
  }
  co_return hashes;
}

Task<absl::Status> RepairReplica(std::shared_ptr<ReplicaSet> set, size_t index, Link link,
                                 Repair repair) {
  ReplicaSet::Replica& replica = set->replicas()[index];
  replica.pipe = link.pipe;
  replica.status = absl::OkStatus();
  const absl::Status status = co_await Join(*set, replica, link.region.stamp, repair);
  status.ok() ? set->NoteRepaired() : set->Drop(replica, status);
  co_return status;
}

}  // namespace flit::pm::internal
