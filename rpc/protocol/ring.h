#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace flit::internal {

// A queue that, unlike std::deque, stops allocating once it has reached its working size.
template <typename T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t i) { return items_[(first_ + i) & mask_]; }
  T& front() { return items_[first_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& PushBack(const T& item) {
    if (size_ == items_.size()) [[unlikely]]
      Grow();
    return (*this)[size_++] = item;
  }

  void PopFront() {
    first_ = (first_ + 1) & mask_;
    --size_;
  }

  // Gives back the memory of an empty ring that has grown.
  void Shrink() {
    if (empty() && items_.size() > kSmallest) *this = Ring();
  }

 private:
  static constexpr size_t kSmallest = 4;

  void Grow() {
    std::vector<T> larger(std::max(kSmallest, 2 * items_.size()));
    for (size_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    items_.swap(larger);
    first_ = 0;
    mask_ = items_.size() - 1;
  }

  std::vector<T> items_;
  size_t mask_ = 0;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace flit::internal
