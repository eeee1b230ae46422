// A queue that, unlike std::deque, stops allocating once it has reached its working size. Its first
// items lie in the object itself, so a short queue costs no further cache miss.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

namespace flit::internal {

template <typename T>
class Ring {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { MoveTo(own_.data(), own_.size()); }

  bool empty() const { return size_ == 0; }
  uint32_t size() const { return size_; }
  T& operator[](uint32_t i) { return items_[(first_ + i) & mask_]; }
  T& front() { return items_[first_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& PushBack(const T& item) { return EmplaceBack() = item; }

  // Adds an item to be filled in place, which is quicker than copying a fresh struct.
  T& EmplaceBack() {
    if (size_ > mask_) [[unlikely]]
      Grow();
    return *new (&(*this)[size_++]) T;
  }

  void PopFront() {
    first_ = (first_ + 1) & mask_;
    --size_;
  }

  // Gives back the memory of an empty ring that has grown.
  void Shrink() {
    if (empty()) MoveTo(own_.data(), own_.size());
  }

 private:
  [[gnu::noinline]] void Grow() {
    T* larger = new T[size_t{2} * size_];
    for (uint32_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    MoveTo(larger, 2 * size_);
  }

  void MoveTo(T* items, uint32_t capacity) {
    if (items_ != own_.data()) delete[] items_;
    items_ = items;
    first_ = 0;
    mask_ = capacity - 1;
  }

  std::array<T, 2> own_;
  T* items_ = own_.data();
  uint32_t mask_ = 1;  // The capacity, a power of two, less one.
  uint32_t first_ = 0;
  uint32_t size_ = 0;
};

}  // namespace flit::internal
