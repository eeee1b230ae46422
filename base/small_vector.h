// A vector whose first items lie in the object itself. Unlike absl::InlinedVector it points to its
// items wherever they are, so that indexing takes no branch.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace flit::internal {

// Items past the size are always as T's default constructor made them.
template <typename T, size_t kInline>
class SmallVector {
 public:
  SmallVector() = default;
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;
  ~SmallVector() {
    if (items_ != own_.data()) delete[] items_;
  }

  uint32_t size() const { return size_; }
  uint32_t capacity() const { return capacity_; }
  T& operator[](size_t i) const { return items_[i]; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }

  [[gnu::noinline]] void Resize(uint32_t size) {
    if (size > capacity_) {
      const uint32_t capacity = std::max(size, 2 * capacity_);
      MoveTo(new T[capacity], capacity);
    }
    for (; size_ > size; --size_) items_[size_ - 1] = T();
    size_ = size;
  }

  // Removes every item, and gives back the memory.
  void Reset() {
    Resize(0);
    MoveTo(own_.data(), kInline);
  }

 private:
  void MoveTo(T* items, uint32_t capacity) {
    for (uint32_t i = 0; i < size_; ++i) items[i] = std::exchange(items_[i], T());
    if (items_ != own_.data()) delete[] items_;
    items_ = items;
    capacity_ = capacity;
  }

  std::array<T, kInline> own_;
  T* items_ = own_.data();
  uint32_t size_ = 0;
  uint32_t capacity_ = kInline;
};

}  // namespace flit::internal
