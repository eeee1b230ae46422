// The interface to a node's files.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace flit::raft {

class File {
 public:
  virtual ~File() = default;

  virtual absl::Status Write(uint64_t offset, std::string_view bytes) = 0;
  virtual absl::Status Sync() = 0;
};

// A node's files. Everything blocks, and separate files may be used from separate threads. A
// simulation has its own, which loses what was not synced.
class Directory {
 public:
  virtual ~Directory() = default;

  // Gives nullopt if there is no such file.
  virtual absl::StatusOr<std::optional<std::string>> Read(const std::string& name) = 0;
  // Empties one that is there.
  virtual absl::StatusOr<std::unique_ptr<File>> Create(const std::string& name) = 0;
  // For writing to one that is there. Its name is durable when this returns.
  virtual absl::StatusOr<std::unique_ptr<File>> Reopen(const std::string& name) = 0;
  // A number that tells this file from any copy of it. Writing and renaming leave it unchanged.
  virtual absl::StatusOr<uint64_t> Fingerprint(const std::string& name) = 0;
  // Atomic, and durable when it returns.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  virtual void Remove(const std::string& name) = 0;

  // False for volatile memory, such as tmpfs.
  virtual bool outlasts_power() const = 0;
};

// Makes it if it is missing, and locks it.
absl::StatusOr<std::unique_ptr<Directory>> OpenDirectory(const std::string& path);

}  // namespace flit::raft
