// The memory that the floor sends from and receives into.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

#include "absl/status/status.h"

namespace flit::bench {

// Where one end of the floor takes its messages from and puts them. The source holds the same
// bytes at both ends, so a message has arrived intact if it equals the receiver's source.
class MessageBuffers {
 public:
  // Does nothing if they have this size already. All pages are touched before it returns.
  absl::Status Resize(size_t bytes);

  std::span<const std::byte> source() const { return {source_.get(), bytes_}; }
  std::span<std::byte> destination() { return {destination_.get(), bytes_}; }

  // Whether the destination equals the source. Clears it for the next message.
  bool CheckAndClear();

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  using Memory = std::unique_ptr<std::byte, Free>;

  static Memory Allocate(size_t bytes);

  Memory source_;
  Memory destination_;
  size_t bytes_ = 0;
};

}  // namespace flit::bench
