// Callbacks of the program that wait for the end of a poll.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace erpc::internal {

// A callback may take further entries from the queue while it runs.
template <typename Entry>
class ReadyQueue {
 public:
  void Push(Entry&& entry) {
    if (end_ - begin_ == mask_ + 1) [[unlikely]]
      Grow();
    entries_[end_++ & mask_] = std::move(entry);
  }

  // Runs `use` on those that wait now, in order. Later ones are left, so that this always ends.
  template <typename Use>
  void Drain(Use use) {
    for (const uint64_t end = end_; begin_ < end;)
      use(Entry(std::move(entries_[begin_++ & mask_])));
  }

  bool empty() const { return begin_ == end_; }

 private:
  [[gnu::noinline]] void Grow() {
    std::vector<Entry> larger(2 * entries_.size());
    for (uint64_t i = begin_; i != end_; ++i)
      larger[i % larger.size()] = std::move(entries_[i & mask_]);
    entries_ = std::move(larger);
    mask_ = entries_.size() - 1;
  }

  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  size_t mask_ = 63;
  std::vector<Entry> entries_ = std::vector<Entry>(mask_ + 1);
};

}  // namespace erpc::internal
