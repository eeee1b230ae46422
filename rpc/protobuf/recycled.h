// Reuses Protobuf messages from call to call on each thread.
#pragma once

#include <cstddef>
#include <utility>

namespace flit::internal {

// Borrows the T that this thread last used for the same `Purpose`, with whatever it then held. A
// message that is used again keeps its strings and arrays, and allocating those would be most of
// the cost of a small call.
template <typename T, typename Purpose>
class Recycled {
 public:
  Recycled() : held_(std::exchange(spare_, nullptr)) {
    if (held_ == nullptr) [[unlikely]]
      held_ = Create();
  }
  Recycled(const Recycled&) = delete;
  Recycled& operator=(const Recycled&) = delete;
  ~Recycled() {
    if (held_->wear < kMostWear && spare_ == nullptr) [[likely]] {
      spare_ = held_;
    } else {
      Destroy(held_);
    }
  }

  T& operator*() const { return held_->value; }
  T* operator->() const { return &held_->value; }

  // A message never gives memory back, and each use can grow another of its fields. So it is
  // replaced once the wire sizes of its uses add up to a bound.
  void Wear(size_t bytes) { held_->wear += bytes; }
  void WearOut() { held_->wear = kMostWear; }

 private:
  static constexpr size_t kMostWear = 64 << 10;

  struct Held {
    T value;
    size_t wear;
  };

  struct ThreadEnd {
    ~ThreadEnd() {
      delete std::exchange(spare_, nullptr);
      thread_ended_ = true;
    }
  };

  [[gnu::noinline]] static Held* Create() {
    if (thread_ended_) return new Held{T(), kMostWear};
    thread_local const ThreadEnd end;
    return new Held{T(), 0};
  }
  [[gnu::noinline]] static void Destroy(Held* held) { delete held; }

  // Trivial, so that using them costs no check for initialisation.
  static constinit inline thread_local Held* spare_ = nullptr;
  static constinit inline thread_local bool thread_ended_ = false;

  Held* held_;
};

}  // namespace flit::internal
