// Directories that remove themselves.
#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace flit::apps {

// A new directory that only its owner can enter. It is removed, with all in it, when this goes.
class TemporaryDirectory {
 public:
  // Its name starts with `prefix`. An empty `parent` means $TMPDIR, or else /tmp.
  static absl::StatusOr<TemporaryDirectory> Create(const std::string& prefix,
                                                   const std::string& parent = {});
  // The same, but the first of $TMPDIR, /tmp, /var/tmp and the current directory that is not in
  // memory. FAILED_PRECONDITION if all are.
  static absl::StatusOr<TemporaryDirectory> CreateOnDisk(const std::string& prefix);

  TemporaryDirectory(TemporaryDirectory&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryDirectory& operator=(TemporaryDirectory other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }
  std::string PathOf(const std::string& name) const { return path_ + "/" + name; }

 private:
  explicit TemporaryDirectory(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace flit::apps
