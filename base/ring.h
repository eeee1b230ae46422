// A queue that, unlike std::deque, stops allocating once it has reached its working size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace flit::internal {

template <typename T>
class Ring {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t i) { return items_[(first_ + i) & (capacity_ - 1)]; }
  T& front() { return items_[first_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& PushBack(const T& item) { return EmplaceBack() = item; }

  // Adds an item to be filled in place, which is quicker than copying a fresh struct.
  T& EmplaceBack() {
    if (size_ == capacity_) [[unlikely]]
      Grow();
    return *new (&(*this)[size_++]) T;
  }

  void PopFront() {
    first_ = (first_ + 1) & (capacity_ - 1);
    --size_;
  }

  // Gives back the memory of an empty ring that has grown.
  void Shrink() {
    if (empty() && capacity_ > kSmallest) *this = Ring();
  }

 private:
  static constexpr size_t kSmallest = 4;

  [[gnu::noinline]] void Grow() {
    const size_t capacity = std::max(kSmallest, 2 * capacity_);
    auto larger = std::make_unique<T[]>(capacity);
    for (size_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    items_ = std::move(larger);
    first_ = 0;
    capacity_ = capacity;
  }

  std::unique_ptr<T[]> items_;
  size_t capacity_ = 0;  // Zero, or a power of two.
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace flit::internal
