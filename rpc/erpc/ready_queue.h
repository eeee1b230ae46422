// Callbacks of the program that wait for the end of a poll.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace erpc::internal {

// A callback may take further entries from the queue while it runs.
template <typename Entry>
class ReadyQueue {
 public:
  void Push(const Entry& entry) {
    if (end_ - begin_ == mask_ + 1) [[unlikely]]
      Grow();
    entries_[end_++ & mask_] = entry;
  }

  // Runs `use` on those that wait now, in order. Later ones are left, so that this always ends.
  template <typename Use>
  void Drain(Use use) {
    for (const uint64_t end = end_; begin_ < end;) use(Entry(entries_[begin_++ & mask_]));
  }

  bool empty() const { return begin_ == end_; }

 private:
  // Afterwards each entry is in both halves, and so at its place for the new mask.
  [[gnu::noinline]] void Grow() {
    const std::vector<Entry> half = entries_;
    entries_.insert(entries_.end(), half.begin(), half.end());
    mask_ = entries_.size() - 1;
  }

  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  size_t mask_ = 63;
  std::vector<Entry> entries_ = std::vector<Entry>(mask_ + 1);
};

}  // namespace erpc::internal
