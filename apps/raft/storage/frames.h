#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/raft/storage/directory.h"

// A file of checksummed frames, as docs/raft-formats.md describes it.
namespace flit::raft {

class FrameWriter {
 public:
  static absl::StatusOr<FrameWriter> Create(Directory& directory, const std::string& name,
                                            std::string_view magic);

  absl::Status Append(std::string_view payload);

  // Syncs, and then notes in the file that it has: so damage even to the last frame is not taken
  // for a write that a crash cut short.
  absl::Status Sync();

  // Only after Sync. Notes at the file's start how far it is synced, so that losing its end is not
  // taken for a tear either. That gives the next sync one more page to write, so do it seldom.
  absl::Status Mark();

  // Fills the file with zeros to well past its end, if it is near there. Syncs of what overwrites
  // them need not wait for the file system's journal.
  absl::Status Reserve(size_t step);

 private:
  FrameWriter(std::unique_ptr<File> file, uint64_t salt, uint64_t end)
      : file_(std::move(file)), salt_(salt), end_(end) {}

  std::string HeaderFor(std::string_view payload) const;

  std::unique_ptr<File> file_;
  uint64_t salt_;
  uint64_t end_;
  uint64_t reserved_ = 0;
};

struct Frames {
  std::vector<std::string_view> payloads;  // None is empty.
  uint64_t torn_bytes = 0;                 // Of something unfinished that follows them.
};

// DATA_LOSS if a frame that is known to have been synced is damaged or missing.
absl::StatusOr<Frames> ReadFrames(std::string_view file, std::string_view magic);

}  // namespace flit::raft
