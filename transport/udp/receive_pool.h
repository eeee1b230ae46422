#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "flit/transport/transport.h"
#include "flit/transport/udp/datagram_memory.h"

namespace flit::internal {

// Receive buffers that can be pinned. One thread at a time owns the pool; pins are released from
// any, and the pool lives until both its owner and the last pin have let go.
class ReceivePool {
 public:
  static constexpr size_t kBuffers = 160;

  struct Buffer {
    std::byte* data = nullptr;
    std::atomic<uint32_t> pins = 0;

    bool pinned() const { return pins.load(std::memory_order_acquire) != 0; }
  };

  struct Disown {
    void operator()(ReceivePool* pool) const { pool->Unreference(); }
  };
  using Owner = std::unique_ptr<ReceivePool, Disown>;

  // `memory` has kBuffers buffers.
  static Owner Create(DatagramMemory memory) { return Owner(new ReceivePool(std::move(memory))); }

  // Whether `count` calls of Take() would succeed.
  bool HasSpare(size_t count) {
    if (spare_.size() < count) CollectUnpinned();
    return spare_.size() >= count;
  }

  Buffer* Take();

  // Returns a pinned buffer in exchange for a spare one.
  Buffer* Exchange(Buffer* pinned);

  PacketPin Pin(Buffer* buffer);

 private:
  explicit ReceivePool(DatagramMemory memory);

  void CollectUnpinned();
  void Unreference();

  DatagramMemory memory_;
  std::array<Buffer, kBuffers> buffers_;
  std::vector<Buffer*> spare_;  // The most recently used is last.
  std::vector<Buffer*> held_;   // Were pinned when last seen.
  std::atomic<size_t> references_ = 1;
};

}  // namespace flit::internal
