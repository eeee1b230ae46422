// A ring of copies in memory that the caller owns. Each is contiguous, and the oldest is freed
// first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <span>

namespace flit::pm::internal {

class StagingRing {
 public:
  explicit StagingRing(std::span<std::byte> memory) : memory_(memory) {}

  // Returns null if there is no room now. An empty ring has room for up to half of its size.
  std::byte* Copy(std::span<const std::byte> bytes) {
    const size_t before_wrap = memory_.size() - head_ % memory_.size();
    const uint64_t start = head_ + (bytes.size() > before_wrap ? before_wrap : 0);
    if (start + bytes.size() - tail_ > memory_.size()) return nullptr;
    head_ = start + bytes.size();
    copies_.push_back({head_, bytes.size()});
    held_bytes_ += bytes.size();
    std::byte* const copy = &memory_[start % memory_.size()];
    std::memcpy(copy, bytes.data(), bytes.size());
    return copy;
  }

  void FreeOldest() {
    tail_ = copies_.front().end;
    held_bytes_ -= copies_.front().length;
    copies_.pop_front();
  }

  uint64_t held_bytes() const { return held_bytes_; }

 private:
  struct Held {
    uint64_t end;
    size_t length;
  };

  const std::span<std::byte> memory_;
  // These count bytes since the start, and never wrap.
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  uint64_t held_bytes_ = 0;
  std::deque<Held> copies_;
};

}  // namespace flit::pm::internal
