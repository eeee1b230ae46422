// Reads a file or standard input: whole, in blocks or by lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::apps {

// A file or standard input, read from start to end.
class Input {
 public:
  // "-" is standard input.
  static absl::StatusOr<Input> Open(const std::string& path);

  // The next `most` bytes, or fewer at the end.
  absl::StatusOr<std::string> Read(size_t most);

  // How many bytes are left, or some number above `limit`. To find that out, a pipe is copied to a
  // temporary file.
  absl::StatusOr<uint64_t> Measure(uint64_t limit);

  const std::string& name() const { return name_; }

 private:
  Input(internal::UniqueFd file, std::string name)
      : file_(std::move(file)), name_(std::move(name)) {}

  absl::StatusOr<uint64_t> Spool(uint64_t limit);

  internal::UniqueFd file_;
  std::string name_;
};

// All of a file, or of standard input for "-". More than `limit` bytes is a usage error.
absl::StatusOr<std::string> ReadWhole(const std::string& path, size_t limit);
// The same, in place of the path.
absl::Status ReplaceByContents(std::string& path, size_t limit);

// Cuts what a descriptor gives into lines, and leaves the waiting to its caller.
class LineReader {
 public:
  LineReader(int descriptor, size_t longest_line)
      : descriptor_(descriptor), longest_line_(longest_line) {}

  // Reads once, so call it when the descriptor is ready and Next has nothing.
  absl::Status Fill();

  // A line without its newline, valid until the next Fill. The last one may lack a newline.
  std::optional<std::string_view> Next();

  bool exhausted() const { return ended_ && start_ == buffer_.size(); }

 private:
  int descriptor_;
  size_t longest_line_;
  std::string buffer_;
  size_t start_ = 0;     // Of the next line.
  size_t searched_ = 0;  // No newline lies between `start_` and here.
  bool ended_ = false;
};

}  // namespace flit::apps
