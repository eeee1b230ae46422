// A file of checksummed frames, as docs/services/raft-formats.md describes it.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/raft/storage/directory.h"

namespace flit::raft {

// Where a file's frames end, and what follows them.
struct Tail {
  uint64_t salt = 0;
  uint64_t end = 0;  // The end of the last whole frame that has a payload.
  uint64_t file_bytes = 0;
  uint64_t used_bytes = 0;  // Without the zeros at the file's end.
  uint64_t torn_bytes = 0;  // The length of any unreadable bytes after the frames.
  // An end sign follows the frames, which proves that no later frame was ever synced.
  bool closed = false;
  bool mark_is_whole = false;
  std::string unsynced_frame;  // The last one, unless the file shows that it was synced.
};

class FrameWriter {
 public:
  static absl::StatusOr<FrameWriter> Create(Directory& directory, const std::string& name,
                                            std::string_view magic);

  // Reopens a file for appending. Erases its torn tail, and syncs the rest.
  static absl::StatusOr<FrameWriter> Resume(Directory& directory, const std::string& name,
                                            const Tail& tail);

  // Writes a frame and an end sign, which the next frame overwrites.
  absl::Status Append(std::string_view payload);
  // The same for a large payload in parts. It makes several writes instead of a copy.
  absl::Status AppendParts(std::initializer_list<std::string_view> parts);

  // Syncs, and then notes in the file that it has: so damage even to the last frame is not taken
  // for a write that a crash cut short.
  absl::Status Sync();
  // The same, with MarkDurably between the two, so that no crash can tear both notes.
  absl::Status SyncAndMark();

  // Records at the file's start how far it is synced, so that losing its end is not mistaken for a
  // torn write. The next sync then has one more page to write, so do it seldom.
  absl::Status Mark();
  absl::Status MarkDurably();

  // Fills the file with zeros to well past its end, if it is near there. Syncs of what overwrites
  // them need not wait for the file system's journal.
  absl::Status Reserve(size_t step);

 private:
  FrameWriter(std::unique_ptr<File> file, uint64_t salt, uint64_t end)
      : file_(std::move(file)), salt_(salt), end_(end) {}

  absl::Status SyncFrames();
  absl::Status NoteSynced();
  std::string HeaderFor(uint64_t offset, uint64_t length, uint32_t sum) const;

  std::unique_ptr<File> file_;
  uint64_t salt_;
  uint64_t end_;
  uint64_t synced_ = 0;
  uint64_t reserved_ = 0;
};

struct Frames {
  std::vector<std::string_view> payloads;  // None is empty.
  Tail tail;
};

// DATA_LOSS if a frame that is known to have been synced is damaged or missing.
absl::StatusOr<Frames> ReadFrames(std::string_view file, std::string_view magic);

}  // namespace flit::raft
