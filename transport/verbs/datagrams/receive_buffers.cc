#include "flit/transport/verbs/datagrams/receive_buffers.h"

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
    buffers_[i].data = memory_[i] + kHeadroom;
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

}  // namespace flit::internal::verbs
