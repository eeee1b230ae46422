#include "flit/apps/raft/storage/records.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/bytes.h"

namespace flit::raft {
namespace {

constexpr uint8_t kVoteTag = 1;
constexpr uint8_t kEntryTag = 2;
constexpr uint8_t kMembershipTag = 3;
constexpr uint8_t kFingerprintTag = 4;
constexpr uint8_t kIntroducedTag = 5;

std::string EncodeHead(const Identity& identity, Position position) {
  std::string head;
  apps::ByteWriter(head)
      .U32(identity.id)
      .U32(identity.nodes)
      .Text(identity.cluster)
      .U64(position.term)
      .U64(position.index);
  return head;
}

struct Head {
  Identity owner;
  Position position;
};

// Parses the head, and removes it from the first payload.
absl::StatusOr<Head> TakeHead(absl::StatusOr<Frames>& frames) {
  if (!frames.ok()) return frames.status();
  if (frames->payloads.empty()) return absl::DataLossError("is damaged at its start");
  apps::ByteReader reader(frames->payloads.front());
  Head head = {{reader.U32(), reader.U32(), std::string(reader.Text())},
               {reader.U64(), reader.U64()}};
  if (!reader.ok()) return absl::DataLossError("is damaged at its start");
  frames->payloads.front() = reader.rest();
  return head;
}

absl::Status ReadSnapshot(std::string_view file, Recovered& recovered) {
  absl::StatusOr<Frames> frames = ReadFrames(file, kSnapshotMagic);
  const absl::StatusOr<Head> head = TakeHead(frames);
  if (!head.ok()) return head.status();
  recovered.owner = head->owner;
  Snapshot& snapshot = recovered.snapshot;
  snapshot = {head->position, {frames->payloads.begin() + 1, frames->payloads.end()}};
  apps::ByteReader reader(frames->payloads.front());
  if (reader.U64() != snapshot.pieces.size()) return absl::DataLossError("is damaged at its end");
  snapshot.roster = reader.rest();
  return absl::OkStatus();
}

absl::Status ReadLog(std::string_view file, Recovered& recovered) {
  absl::StatusOr<Frames> frames = ReadFrames(file, kLogMagic);
  const absl::StatusOr<Head> head = TakeHead(frames);
  if (!head.ok()) return head.status();
  if (recovered.owner && recovered.owner != head->owner) {
    return absl::FailedPreconditionError(
        absl::StrCat("belongs to another node than the snapshot: ", NameOf(head->owner)));
  }
  recovered.owner = head->owner;
  recovered.torn_bytes = frames->tail.torn_bytes;
  Membership& membership = recovered.membership;
  membership.standing = Standing::kVoter;  // Release 0.1 did not record a standing.
  Log& log = recovered.log = Log(head->position);
  for (const std::string_view payload : frames->payloads) {
    apps::ByteReader reader(payload);
    while (!reader.rest().empty()) {
      const uint8_t tag = reader.U8();
      if (tag == kVoteTag) {
        recovered.vote = {reader.U64(), reader.U32()};
      } else if (tag == kMembershipTag) {
        membership = {reader.UpTo(Standing::kEmpty), {reader.U64(), reader.UpTo(true)}};
      } else if (tag == kFingerprintTag) {
        recovered.fingerprint = reader.U64();
      } else if (tag == kIntroducedTag) {
        membership.was_introduced = true;
      } else if (const Index index = reader.U64();
                 tag == kEntryTag && index > log.base().index && index <= log.last_index() + 1) {
        log.DropAfter(index - 1);
        log.Append({reader.U64(), reader.Text()});
      } else {
        reader.Refuse();
      }
    }
    if (!reader.ok()) return absl::DataLossError("has a record that makes no sense");
  }
  recovered.tail = std::move(frames->tail);
  return absl::OkStatus();
}

// The snapshot is replaced first, so a crash may leave it ahead of the log, but never behind.
void StartLogAtSnapshot(Recovered& recovered) {
  const Position start = recovered.snapshot.position;
  if (!recovered.log.Has(start)) {
    recovered.log = Log(start);
    recovered.tail.reset();
  }
  while (recovered.log.base().index < start.index) recovered.log.DropFirst();
  if (std::optional<Roster> roster = ParseRoster(recovered.snapshot.roster))
    recovered.log.SetFirstRoster(*std::move(roster));
  if (recovered.vote.term < start.term) recovered.vote = {start.term, kNobody};
}

absl::Status About(const char* name, const absl::Status& status) {
  return {status.code(), absl::StrCat("the file '", name, "' ", status.message())};
}

}  // namespace

void AppendVote(Vote vote, std::string& records) {
  apps::ByteWriter(records).U8(kVoteTag).U64(vote.term).U32(vote.candidate);
}

void AppendMembership(const Membership& membership, std::string& records) {
  apps::ByteWriter(records)
      .U8(kMembershipTag)
      .U8(static_cast<uint8_t>(membership.standing))
      .U64(membership.cluster.number)
      .U8(membership.cluster.settled ? 1 : 0);
  if (membership.was_introduced) apps::ByteWriter(records).U8(kIntroducedTag);
}

void AppendFingerprint(uint64_t fingerprint, std::string& records) {
  apps::ByteWriter(records).U8(kFingerprintTag).U64(fingerprint);
}

void AppendEntry(Index index, EntryView entry, std::string& records) {
  apps::ByteWriter(records).U8(kEntryTag).U64(index).U64(entry.term).Text(entry.command);
}

std::string EncodeLog(const Identity& identity, const Membership& membership, Position base,
                      Vote vote, const Log& log) {
  std::string records = EncodeHead(identity, base);
  AppendVote(vote, records);
  AppendMembership(membership, records);
  // Reserve the size first, since growing by doubling would briefly take three times as much. No
  // record is larger than its entry.
  size_t bytes = records.size();
  for (Index index = base.index + 1; index <= log.last_index(); ++index)
    bytes += Log::BytesOf(log[index]);
  records.reserve(bytes);
  for (Index index = base.index + 1; index <= log.last_index(); ++index) {
    AppendEntry(index, {log[index].term, log[index].command}, records);
  }
  return records;
}

std::string EncodeSnapshotHead(const Identity& identity, const Snapshot& snapshot) {
  std::string head = EncodeHead(identity, snapshot.position);
  apps::ByteWriter(head)
      .U64(std::ranges::count(snapshot.pieces, false, &std::string::empty))
      .Raw(snapshot.roster);
  return head;
}

std::string NameOf(const Identity& identity) {
  return absl::StrCat("node ", identity.id,
                      identity.id < identity.nodes ? absl::StrCat(" of the ", identity.nodes) : "",
                      " in cluster ", identity.cluster);
}

bool Recovered::is_alone() const {
  if (!owner) return false;
  if (log.roster().version != 0) return log.roster().IsOnlyVoter(owner->id);
  return owner->nodes == 1 && !membership.was_introduced;
}

absl::StatusOr<Recovered> Recover(Directory& directory) {
  Recovered recovered;
  absl::StatusOr<std::optional<std::string>> file = directory.Read(kDivergedName);
  if (file.ok() && file->has_value()) return Diverged();
  if (file.ok()) file = directory.Read(kSnapshotName);
  if (!file.ok()) return file.status();
  const bool has_snapshot = file->has_value();
  absl::Status status = has_snapshot ? ReadSnapshot(**file, recovered) : absl::OkStatus();
  if (!status.ok()) return About(kSnapshotName, status);

  file = directory.Read(kLogName);
  if (!file.ok()) return file.status();
  if (file->has_value()) {
    status = ReadLog(**file, recovered);
  } else if (has_snapshot) {
    status = absl::DataLossError("is missing");
  }
  if (!status.ok()) return About(kLogName, status);

  if (recovered.log.base().index > recovered.snapshot.position.index)
    return About(kSnapshotName, absl::DataLossError("is missing, or older than the log"));

  const bool has_open_end = recovered.tail && !recovered.tail->closed;
  const bool has_torn_mark = recovered.tail && !recovered.tail->mark_is_whole;
  StartLogAtSnapshot(recovered);
  if (recovered.is_alone() && has_open_end && has_torn_mark)
    return About(kLogName, absl::DataLossError("is damaged at its start and at its end"));
  // A first start with a mistaken address must not claim the directory for good.
  if (recovered.vote.term == 0 && recovered.log.last_index() == 0)
    return Recovered{.torn_bytes = recovered.torn_bytes};

  Standing& standing = recovered.membership.standing;
  if (standing != Standing::kVoter) return recovered;
  // A copy lacks whatever the node voted for and acknowledged after it was made.
  if (recovered.fingerprint) {
    const absl::StatusOr<uint64_t> fingerprint = directory.Fingerprint(kLogName);
    if (!fingerprint.ok()) return fingerprint.status();
    recovered.copied = *fingerprint != *recovered.fingerprint;
  }
  // At an open end, either a crash tore a write, or damage took writes that were acknowledged. The
  // mark of a node that is alone has told which.
  if (recovered.copied || (has_open_end && !recovered.is_alone())) standing = Standing::kUnsure;
  return recovered;
}

}  // namespace flit::raft
