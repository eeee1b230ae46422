// Writes a node's log and snapshots to disk.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/raft/storage/frames.h"
#include "flit/apps/raft/storage/records.h"
#include "flit/apps/raft/storage/sync_times.h"
#include "flit/apps/support/background.h"

namespace flit::raft {

// A node's durable state, with group commit. It is used on the dispatch thread and never blocks
// that, once started. After a failure nothing more is reported durable.
class Storage {
 public:
  // `reserve_bytes` is the step in which the log's file grows.
  Storage(std::unique_ptr<Directory> directory, Identity identity, size_t reserve_bytes);

  // Goes on with the log in place, without its torn tail, and removes unfinished files. Blocks.
  absl::Status Start(const Recovered& recovered);
  // In place of Start: makes the files of a node that begins with `snapshot`. Blocks.
  absl::Status Create(const Snapshot& snapshot, const Membership& membership, bool is_alone);
  void Attach(std::unique_ptr<apps::Background> log_thread,
              std::unique_ptr<apps::Background> snapshot_thread,
              Function<void(const absl::Status&)> on_failure);
  // The last call. Marks all that was synced, so that no damage to it can pass for a tear. Blocks.
  absl::Status Close();

  // A node that is the only voter cannot ask what a damaged end held, so it syncs a mark as well.
  // Call this after saving an entry that changes that.
  void SetAlone(bool is_alone);
  // Starts the log anew under another identity. It must have no entries.
  void SaveIdentity(Identity identity, const Membership& membership, Vote vote);
  void SaveMembership(const Membership& membership);
  void SaveVote(Vote vote) { AppendVote(vote, next_.records); }
  void SaveEntry(Index index, EntryView entry) { AppendEntry(index, entry, next_.records); }

  // Runs `task` once all that has been saved is durable, which may be at once. Tasks run in order.
  void WhenDurable(Function<void()> task);
  // Starts writing what has been saved. If a write is under way, the next starts when it ends.
  void Flush();

  // Call once in a heartbeat, before a Flush.
  void Tick();
  // How many ticks the current write has taken so far.
  uint64_t waited_ticks() const { return waited_ticks_; }
  // What has been saved, and is held in memory until it is durable.
  size_t pending_bytes() const {
    return next_.bytes() + (running_ == nullptr ? 0 : running_->bytes());
  }

  // What the log's file has grown by since it was last written anew.
  uint64_t grown_bytes() const { return grown_bytes_; }
  Index snapshot_index() const { return snapshot_index_; }
  const SyncTimes& sync_times() const { return sync_times_; }

  // Compacting has two steps. The first writes a snapshot beside the log, which goes on meanwhile.
  // The second puts it in place, and keeps of `log` only what follows it. Before the next Prepare,
  // wait until that is durable.
  void Prepare(std::shared_ptr<const Snapshot> snapshot, Function<void()> done);
  void Compact(Position prepared, Vote vote, const Log& log);
  // Both at once, for a leader's snapshot, from which `log` starts.
  void Install(std::shared_ptr<const Snapshot> snapshot, Vote vote, const Log& log);

  // Blocks. Afterwards Recover refuses the directory, so that a restart serves nothing from it.
  absl::Status MarkDiverged();

 private:
  struct Job {
    size_t bytes() const { return new_log.size() + records.size(); }
    bool rewrites() const { return !new_log.empty(); }

    // The start of a log that replaces the old one. It is kept apart from the `records` that follow
    // it, since it can be as large as the data, and appending to it would copy it.
    std::string new_log;
    // The snapshot that the new log follows, if any: that which was prepared, or this one.
    bool follows_prepared = false;
    std::shared_ptr<const Snapshot> received;
    Identity identity;  // For the received one.
    std::string records;
    bool changes_membership = false;
    std::string for_old_log;  // Records that must be durable before the new snapshot is.
    bool marks = false;       // Afterwards, notes how far the log is synced.
    bool was_alone = false;   // At any time since the job before.
    std::vector<Function<void()>> waiters;
    absl::Status status;
    Duration time = {};
  };

  void Rewrite(Position base, Vote vote, const Log& log, std::shared_ptr<const Snapshot> received);
  void Finish(Job& job);
  void Fail(const absl::Status& status);

  // These block.
  absl::Status Write(const Job& job);
  absl::Status ReplaceFiles(const Job& job);
  absl::Status AppendToLog(std::string_view records);
  absl::Status SyncLog(FrameWriter& log) const;
  absl::Status AddFingerprint(const char* name, std::string& records) const;
  absl::Status ReplaceLog(std::string_view start, std::string_view records = {});
  absl::Status WriteSnapshot(const char* name, const Identity& identity,
                             const Snapshot& snapshot) const;

  const std::unique_ptr<Directory> directory_;
  const size_t reserve_bytes_;
  // These two are used only on the log thread.
  std::optional<FrameWriter> log_;
  bool marks_every_sync_ = false;

  Identity identity_;
  bool is_alone_ = false;
  Membership membership_;
  Job next_;
  std::shared_ptr<Job> running_;
  uint64_t ticks_ = 0;
  uint64_t waited_ticks_ = 0;
  bool unmarked_ = false;  // The log has grown past its mark.
  uint64_t grown_bytes_ = 0;
  Index snapshot_index_ = 0;
  SyncTimes sync_times_;
  bool failed_ = false;
  Function<void(const absl::Status&)> on_failure_;

  // Declared last, so that their work ends before the other members are destroyed.
  std::unique_ptr<apps::Background> log_thread_;
  std::unique_ptr<apps::Background> snapshot_thread_;
};

}  // namespace flit::raft
