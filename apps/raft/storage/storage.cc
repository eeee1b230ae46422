#include "flit/apps/raft/storage/storage.h"

#include <utility>

namespace flit::raft {
namespace {

constexpr char kNewLog[] = "log.new";
constexpr char kPreparedSnapshot[] = "snapshot.new";
constexpr char kReceivedSnapshot[] = "snapshot.received";

// Syncing a snapshot as it goes keeps the log's syncs from waiting behind all of it.
constexpr size_t kPiecesPerSync = 8;

constexpr uint64_t kTicksPerMark = 5;

}  // namespace

Storage::Storage(std::unique_ptr<Directory> directory, Identity identity, size_t reserve_bytes)
    : directory_(std::move(directory)),
      reserve_bytes_(reserve_bytes),
      identity_(std::move(identity)) {}

absl::Status Storage::Start(const Recovered& recovered) {
  for (const char* const name : {kNewLog, kPreparedSnapshot, kReceivedSnapshot})
    directory_->Remove(name);
  snapshot_index_ = recovered.log.base().index;
  membership_ = recovered.membership;
  marks_every_sync_ = is_alone_ = recovered.log.roster().IsOnlyVoter(identity_.id);
  if (!recovered.tail) {
    return ReplaceLog(
        EncodeLog(identity_, membership_, recovered.log.base(), recovered.vote, recovered.log));
  }
  absl::StatusOr<FrameWriter> writer = FrameWriter::Resume(*directory_, kLogName, *recovered.tail);
  if (!writer.ok()) return writer.status();
  log_ = *std::move(writer);
  grown_bytes_ = recovered.tail->end;
  unmarked_ = true;
  // One frame both closes the log's end and records any doubt about what was there.
  std::string records;
  AppendVote(recovered.vote, records);
  AppendMembership(membership_, records);
  const absl::Status status = AddFingerprint(kLogName, records);
  return status.ok() ? AppendToLog(records) : status;
}

absl::Status Storage::MarkDiverged() {
  const absl::Status status = directory_->Create(kDivergedName).status();
  return status.ok() ? directory_->Reopen(kDivergedName).status() : status;
}

absl::Status Storage::Create(const Snapshot& snapshot, const Membership& membership,
                             bool is_alone) {
  marks_every_sync_ = is_alone;
  const Position start = snapshot.position;
  absl::Status status = WriteSnapshot(kPreparedSnapshot, identity_, snapshot);
  if (status.ok()) status = directory_->Rename(kPreparedSnapshot, kSnapshotName);
  if (status.ok())
    status = ReplaceLog(EncodeLog(identity_, membership, start, {start.term}, Log(start)));
  if (status.ok()) status = Close();
  if (status.ok()) return status;
  for (const char* const name : {kLogName, kSnapshotName, kPreparedSnapshot})
    directory_->Remove(name);
  return status;
}

void Storage::SetAlone(bool is_alone) { next_.was_alone |= std::exchange(is_alone_, is_alone); }

void Storage::SaveIdentity(Identity identity, const Membership& membership, Vote vote) {
  identity_ = std::move(identity);
  membership_ = membership;
  next_.records.clear();
  next_.new_log = EncodeLog(identity_, membership_, {}, vote, Log());
}

absl::Status Storage::Close() {
  log_thread_.reset();
  snapshot_thread_.reset();
  if (std::exchange(failed_, true)) return absl::OkStatus();
  if (running_ != nullptr && !running_->status.ok()) return running_->status;
  return log_->MarkDurably();
}

void Storage::SaveMembership(const Membership& membership) {
  membership_ = membership;
  next_.changes_membership = true;
  AppendMembership(membership, next_.records);
}

void Storage::Attach(std::unique_ptr<apps::Background> log_thread,
                     std::unique_ptr<apps::Background> snapshot_thread,
                     Function<void(const absl::Status&)> on_failure) {
  log_thread_ = std::move(log_thread);
  snapshot_thread_ = std::move(snapshot_thread);
  on_failure_ = std::move(on_failure);
}

void Storage::WhenDurable(Function<void()> task) {
  if (failed_) return;
  if (next_.bytes() > 0) return next_.waiters.push_back(std::move(task));
  if (running_ != nullptr) return running_->waiters.push_back(std::move(task));
  task();
}

void Storage::Tick() {
  if (running_ != nullptr) ++waited_ticks_;
  if (++ticks_ % kTicksPerMark == 0 && unmarked_) next_.marks = true;
}

void Storage::Flush() {
  if ((next_.bytes() == 0 && !next_.marks) || running_ != nullptr || failed_) return;
  running_ = std::make_shared<Job>(std::exchange(next_, {}));
  unmarked_ = !running_->marks && !running_->rewrites();
  grown_bytes_ = running_->rewrites() ? 0 : grown_bytes_ + running_->records.size();
  running_->was_alone |= is_alone_;
  log_thread_->Run(
      [this, &job = *running_] {
        const Instant start = Instant::clock::now();
        job.status = Write(job);
        job.time = Instant::clock::now() - start;
      },
      [this] { Finish(*running_); });
}

void Storage::Finish(Job& job) {
  waited_ticks_ = 0;
  if (job.bytes() != 0) sync_times_.Add(job.time);
  if (!job.status.ok()) Fail(job.status);
  // A task may add another.
  while (!job.waiters.empty() && !failed_) {
    for (Function<void()>& task : std::exchange(job.waiters, {})) task();
  }
  running_.reset();
  Flush();
}

void Storage::Fail(const absl::Status& status) {
  next_.waiters.clear();
  if (!std::exchange(failed_, true)) on_failure_(status);
}

void Storage::Prepare(std::shared_ptr<const Snapshot> snapshot, Function<void()> done) {
  const auto status = std::make_shared<absl::Status>();
  snapshot_thread_->Run(
      [this, status, identity = identity_, snapshot = std::move(snapshot)] {
        *status = WriteSnapshot(kPreparedSnapshot, identity, *snapshot);
      },
      [this, status, done = std::move(done)]() mutable { status->ok() ? done() : Fail(*status); });
}

void Storage::Compact(Position prepared, Vote vote, const Log& log) {
  if (prepared.index > snapshot_index_) return Rewrite(prepared, vote, log, nullptr);
  // A snapshot from the leader has replaced the one that was being prepared.
  snapshot_thread_->Run([this] { directory_->Remove(kPreparedSnapshot); }, [] {});
}

void Storage::Install(std::shared_ptr<const Snapshot> snapshot, Vote vote, const Log& log) {
  Rewrite(log.base(), vote, log, std::move(snapshot));
}

// The new log includes the effect of all records that were waiting, so it replaces them.
void Storage::Rewrite(Position base, Vote vote, const Log& log,
                      std::shared_ptr<const Snapshot> received) {
  snapshot_index_ = base.index;
  next_.follows_prepared = received == nullptr;
  next_.received = std::move(received);
  next_.identity = identity_;
  next_.records.clear();
  next_.new_log = EncodeLog(identity_, membership_, base, vote, log);
  if (!next_.changes_membership) return;
  // A crash between the two renames must not leave a snapshot whose cluster is unknown.
  AppendVote(vote, next_.for_old_log);
  AppendMembership(membership_, next_.for_old_log);
}

absl::Status Storage::Write(const Job& job) {
  marks_every_sync_ = job.was_alone;
  if (job.rewrites()) return ReplaceFiles(job);
  const absl::Status status = AppendToLog(job.records);
  return status.ok() && job.marks ? log_->Mark() : status;
}

absl::Status Storage::ReplaceFiles(const Job& job) {
  absl::Status status = AppendToLog(job.for_old_log);
  if (status.ok() && job.received != nullptr)
    status = WriteSnapshot(kReceivedSnapshot, job.identity, *job.received);
  if (status.ok() && (job.received != nullptr || job.follows_prepared)) {
    status = directory_->Rename(job.received != nullptr ? kReceivedSnapshot : kPreparedSnapshot,
                                kSnapshotName);
  }
  return status.ok() ? ReplaceLog(job.new_log, job.records) : status;
}

absl::Status Storage::AppendToLog(std::string_view records) {
  if (records.empty()) return absl::OkStatus();
  absl::Status status = log_->Append(records);
  if (status.ok()) status = log_->Reserve(reserve_bytes_);
  return status.ok() ? SyncLog(*log_) : status;
}

absl::Status Storage::SyncLog(FrameWriter& log) const {
  return marks_every_sync_ ? log.SyncAndMark() : log.Sync();
}

absl::Status Storage::AddFingerprint(const char* name, std::string& records) const {
  const absl::StatusOr<uint64_t> fingerprint = directory_->Fingerprint(name);
  if (fingerprint.ok()) AppendFingerprint(*fingerprint, records);
  return fingerprint.status();
}

absl::Status Storage::ReplaceLog(std::string_view start, std::string_view records) {
  std::string fingerprint;
  absl::StatusOr<FrameWriter> writer = FrameWriter::Create(*directory_, kNewLog, kLogMagic);
  absl::Status status = writer.ok() ? AddFingerprint(kNewLog, fingerprint) : writer.status();
  if (status.ok()) status = writer->AppendParts({start, records, fingerprint});
  if (status.ok()) status = SyncLog(*writer);
  if (status.ok()) status = directory_->Rename(kNewLog, kLogName);
  if (status.ok()) log_ = *std::move(writer);
  if (!status.ok()) directory_->Remove(kNewLog);
  return status;
}

absl::Status Storage::WriteSnapshot(const char* name, const Identity& identity,
                                    const Snapshot& snapshot) const {
  absl::StatusOr<FrameWriter> writer = FrameWriter::Create(*directory_, name, kSnapshotMagic);
  absl::Status status =
      writer.ok() ? writer->Append(EncodeSnapshotHead(identity, snapshot)) : writer.status();
  for (size_t i = 0; i < snapshot.pieces.size() && status.ok(); ++i) {
    status = writer->Append(snapshot.pieces[i]);
    if (status.ok() && (i + 1) % kPiecesPerSync == 0) status = writer->Sync();
  }
  if (status.ok()) status = writer->Sync();
  if (!status.ok()) directory_->Remove(name);
  return status;
}

}  // namespace flit::raft
