#include "flit/transport/verbs/receive_buffers.h"

#include <utility>

namespace flit::internal::verbs {

absl::StatusOr<ReceiveBuffers::Owner> ReceiveBuffers::Create(std::shared_ptr<const Device> device,
                                                             size_t payload_bytes) {
  absl::StatusOr<BufferArray> memory =
      BufferArray::Create(std::move(device), kCount, kHeadroom + payload_bytes);
  if (!memory.ok()) return memory.status();
  return Owner(new ReceiveBuffers(*std::move(memory)));
}

ReceiveBuffers::ReceiveBuffers(BufferArray memory) : memory_(std::move(memory)) {
  spare_.reserve(kCount);
  held_.reserve(kMostPinned);
  for (size_t i = kCount; i-- > 0;) {
    buffers_[i].payload = memory_[i] + kHeadroom;
    spare_.push_back(&buffers_[i]);
  }
}

void ReceiveBuffers::Disown::operator()(ReceiveBuffers* buffers) const {
  buffers->memory_.Deregister();
  buffers->Unreference();
}

void ReceiveBuffers::ReturnPosted() {
  for (Buffer& buffer : buffers_) {
    if (std::exchange(buffer.posted, false)) spare_.push_back(&buffer);
  }
}

PacketPin ReceiveBuffers::Pin(Buffer* buffer) {
  buffer->pins.fetch_add(1, std::memory_order_relaxed);
  references_.fetch_add(1, std::memory_order_relaxed);
  const auto release = [](void* buffers, void* pinned) {
    static_cast<Buffer*>(pinned)->pins.fetch_sub(1, std::memory_order_release);
    static_cast<ReceiveBuffers*>(buffers)->Unreference();
  };
  return PacketPin(buffer, Unpin{release, this});
}

void ReceiveBuffers::CollectUnpinned() {
  std::erase_if(held_, [this](Buffer* buffer) {
    if (buffer->pinned()) return false;
    spare_.push_back(buffer);
    return true;
  });
}

void ReceiveBuffers::Unreference() {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

}  // namespace flit::internal::verbs
