// The base of a transport's pool of receive buffers, which a request can pin to keep its bytes in
// place. One thread at a time owns the pool, and any thread may release a pin. The pool lives until
// both its owner and the last pin have let go.
#pragma once

#include <atomic>
#include <vector>

#include "flit/transport/transport.h"

namespace flit::internal {

class PinnableBuffers {
 public:
  struct Buffer {
    std::byte* data = nullptr;
    std::atomic<uint32_t> pins = 0;
    bool posted = false;  // It is in a device's receive queue.

    bool pinned() const { return pins.load(std::memory_order_acquire) != 0; }
  };

  PacketPin Pin(Buffer* buffer) {
    buffer->pins.fetch_add(1, std::memory_order_relaxed);
    references_.fetch_add(1, std::memory_order_relaxed);
    const auto release = [](void* pool, void* pinned) {
      static_cast<Buffer*>(pinned)->pins.fetch_sub(1, std::memory_order_release);
      static_cast<PinnableBuffers*>(pool)->Unreference();
    };
    return PacketPin(buffer, Unpin{release, this});
  }

 protected:
  virtual ~PinnableBuffers() = default;

  // Moves the buffers whose pins have all been released from `held_` to `spare_`.
  [[gnu::noinline]] void CollectUnpinned() {
    std::erase_if(held_, [this](Buffer* buffer) {
      if (buffer->pinned()) return false;
      spare_.push_back(buffer);
      return true;
    });
  }

  void Unreference() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  std::vector<Buffer*> spare_;  // The most recently used is last.
  std::vector<Buffer*> held_;   // These were pinned when last checked.

 private:
  std::atomic<size_t> references_ = 1;
};

}  // namespace flit::internal
