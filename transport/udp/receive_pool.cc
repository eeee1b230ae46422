#include "flit/transport/udp/receive_pool.h"

#include <cassert>
#include <utility>

namespace flit::internal {

ReceivePool::ReceivePool(DatagramMemory memory) : memory_(std::move(memory)) {
  spare_.reserve(kBuffers);
  held_.reserve(kBuffers);
  for (size_t i = kBuffers; i-- > 0;) {
    buffers_[i].data = memory_.buffer(i);
    spare_.push_back(&buffers_[i]);
  }
}

ReceivePool::Buffer* ReceivePool::Take() {
  assert(!spare_.empty());
  Buffer* const buffer = spare_.back();
  spare_.pop_back();
  return buffer;
}

ReceivePool::Buffer* ReceivePool::Exchange(Buffer* pinned) {
  CollectUnpinned();  // A buffer that is still in cache beats one that has never been touched.
  held_.push_back(pinned);
  return Take();
}

PacketPin ReceivePool::Pin(Buffer* buffer) {
  buffer->pins.fetch_add(1, std::memory_order_relaxed);
  references_.fetch_add(1, std::memory_order_relaxed);
  const auto release = [](void* pool, void* pinned) {
    static_cast<Buffer*>(pinned)->pins.fetch_sub(1, std::memory_order_release);
    static_cast<ReceivePool*>(pool)->Unreference();
  };
  return PacketPin(buffer, Unpin{release, this});
}

void ReceivePool::CollectUnpinned() {
  std::erase_if(held_, [this](Buffer* buffer) {
    if (buffer->pinned()) return false;
    spare_.push_back(buffer);
    return true;
  });
}

void ReceivePool::Unreference() {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

}  // namespace flit::internal
