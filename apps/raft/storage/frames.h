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
  bool torn = false;                       // Something unfinished follows them.
};

// DATA_LOSS if a frame that had been synced is damaged.
absl::StatusOr<Frames> ReadFrames(std::string_view file, std::string_view magic);

}  // namespace flit::raft
