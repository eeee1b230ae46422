// A UD queue pair's receive buffers, in registered memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "flit/transport/pinnable_buffers.h"
#include "flit/transport/verbs/datagrams/queue_pair.h"
#include "flit/transport/verbs/device/registered_memory.h"

namespace flit::internal::verbs {

class ReceiveBuffers final : public PinnableBuffers {
 public:
  // These are in addition to a full receive queue, so pins never starve it.
  static constexpr size_t kMostPinned = 256;
  static constexpr size_t kCount = QueuePair::kReceiveDepth + kMostPinned;
  // Space before the payload, which aligns it to a cache line. The device's header fills its end.
  static constexpr size_t kHeadroom = 64;

  // Destroy the queue pair first.
  struct Disown {
    void operator()(ReceiveBuffers* buffers) const;
  };
  using Owner = std::unique_ptr<ReceiveBuffers, Disown>;

  static absl::StatusOr<Owner> Create(std::shared_ptr<const Device> device, size_t payload_bytes);

  uint32_t key() const { return memory_.key(); }

  // Returns a buffer to post to the receive queue, or null if there is none.
  Buffer* Take() {
    if (spare_.empty()) CollectUnpinned();
    if (spare_.empty()) return nullptr;
    Buffer* const buffer = spare_.back();
    spare_.pop_back();
    buffer->posted = true;
    return buffer;
  }

  // Takes back a buffer that the device has filled, and that may have been pinned since.
  void Return(Buffer* buffer) { (buffer->pinned() ? held_ : spare_).push_back(buffer); }

  // Takes back all that the receive queue had.
  void ReturnPosted();

  bool CanPin(size_t count) {
    if (held_.size() + count > kMostPinned) CollectUnpinned();
    return held_.size() + count <= kMostPinned;
  }

 private:
  explicit ReceiveBuffers(BufferArray memory);

  BufferArray memory_;
  std::array<Buffer, kCount> buffers_;
};

}  // namespace flit::internal::verbs
