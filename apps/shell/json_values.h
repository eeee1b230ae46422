// Cuts text into JSON values, each as soon as it is whole.
#pragma once

#include <optional>
#include <streambuf>
#include <string>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::apps::shell {

class JsonValues final : private std::streambuf {
 public:
  // Reads `text`, and then all of `file`, if that is open.
  JsonValues(std::string text, internal::UniqueFd file);

  // The text of the next value, or nullopt at the end. It may span lines.
  absl::StatusOr<std::optional<std::string>> Next();
  // Thread-safe. From now on Next does not wait for the file, and fails instead.
  void Interrupt() const;

 private:
  int_type underflow() override;
  size_t position() const { return gptr() - eback(); }
  void Seek(size_t position);

  std::string buffer_;
  internal::UniqueFd file_;
  const internal::UniqueFd interrupted_;
  absl::Status read_error_;
};

}  // namespace flit::apps::shell
