// A field that is read without a lock while a writer may change it. Acquire and release cost
// nothing on x86, and order it against the node's version without a fence, which ThreadSanitizer
// would not understand.
#pragma once

#include <atomic>

namespace flit::masstree {

template <typename T>
class Shared {
 public:
  Shared() = default;
  explicit Shared(T value) : value_(value) {}

  T Load() const { return value_.load(std::memory_order_acquire); }
  void Store(T value) { value_.store(value, std::memory_order_release); }

 private:
  std::atomic<T> value_ = T();
};

}  // namespace flit::masstree
