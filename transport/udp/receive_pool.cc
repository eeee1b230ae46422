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

}  // namespace flit::internal
