// A UDP socket's receive buffers.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "flit/transport/pinnable_buffers.h"
#include "flit/transport/udp/datagram_memory.h"

namespace flit::internal {

class ReceivePool final : public PinnableBuffers {
 public:
  static constexpr size_t kBuffers = 160;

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

 private:
  explicit ReceivePool(DatagramMemory memory);

  DatagramMemory memory_;
  std::array<Buffer, kBuffers> buffers_;
};

}  // namespace flit::internal
