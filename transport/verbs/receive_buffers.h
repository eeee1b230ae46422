#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "flit/transport/transport.h"
#include "flit/transport/verbs/queue_pair.h"
#include "flit/transport/verbs/registered_memory.h"

namespace flit::internal::verbs {

// Receive buffers that can be pinned. One thread at a time owns them; pins are released from any,
// and the memory lives until both the owner and the last pin have let go.
class ReceiveBuffers {
 public:
  // Beyond those that fill the receive queue, which pins therefore never starve.
  static constexpr size_t kMostPinned = 256;
  static constexpr size_t kCount = QueuePair::kReceiveDepth + kMostPinned;
  // Before the payload, which so starts a cache line. The device writes its header at the end.
  static constexpr size_t kHeadroom = 64;

  struct Buffer {
    std::byte* payload = nullptr;
    std::atomic<uint32_t> pins = 0;
    bool posted = false;

    bool pinned() const { return pins.load(std::memory_order_acquire) != 0; }
  };

  // Only once the queue pair has gone.
  struct Disown {
    void operator()(ReceiveBuffers* buffers) const;
  };
  using Owner = std::unique_ptr<ReceiveBuffers, Disown>;

  static absl::StatusOr<Owner> Create(std::shared_ptr<const Device> device, size_t payload_bytes);

  uint32_t key() const { return memory_.key(); }

  // For the receive queue. Null if there is none.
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
  PacketPin Pin(Buffer* buffer);

 private:
  explicit ReceiveBuffers(BufferArray memory);

  void CollectUnpinned();
  void Unreference();

  BufferArray memory_;
  std::vector<Buffer*> spare_;
  std::vector<Buffer*> held_;  // Were pinned when last seen.
  std::atomic<size_t> references_ = 1;
  std::array<Buffer, kCount> buffers_;
};

}  // namespace flit::internal::verbs
