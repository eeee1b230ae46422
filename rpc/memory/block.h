// The reference-counted memory behind a MsgBuf or a SharedBuf.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "absl/status/statusor.h"
#include "flit/base/copy_bytes.h"
#include "flit/base/processor.h"
#include "flit/rpc/msg_buf.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class BufferPool;

struct alignas(kCacheLine) Block {
  std::atomic<uint32_t> references = 1;
  uint8_t size_class = 0;
  bool returns_to_owner = false;  // If the pool's owner frees it, it goes to the lock-free list.
  bool newly_mapped = false;      // Nobody has had it before, so it holds only zeros.
  bool is_applications = false;   // It wraps registered memory, which Flit must not clear.
  std::byte* data = nullptr;
  size_t capacity = 0;
  const Registration* registration = nullptr;
  BufferPool* pool = nullptr;
  void (*destroy)(Block*) = nullptr;  // Frees a block that has no pool.
  Block* next_free = nullptr;
  uint64_t usage = 0;  // What it adds to its pool's count of buffers and bytes in use.
};

// What Flit, but not an application, may do with buffers.
struct BufferAccess {
  // Takes over the block's one reference.
  static MsgBuf Adopt(Block* block, size_t size) {
    return MsgBuf(SharedBuf(block, block->data, size));
  }
  static Block* BlockOf(const SharedBuf& buffer) { return buffer.block_; }
  static Block* BlockOf(const MsgBuf& buffer) { return buffer.bytes_.block_; }
  // Empties the buffer, and leaves its reference to the caller.
  static Block* Disown(SharedBuf& buffer) {
    Block* const block = buffer.block_;
    buffer.Forget();
    return block;
  }
  static SharedBuf& BodyOf(Message& message) { return message.body_; }
  static SharedBuf& PrefixOf(Message& message) { return message.prefix_; }
  // Resize to a size that is larger by `bytes`, without a function call while it fits.
  static void Extend(MsgBuf& buffer, size_t bytes) {
    const size_t size = buffer.size() + bytes;
    if (size > buffer.bytes_.block_->capacity) [[unlikely]]
      return buffer.Resize(size, kUninitialized);
    buffer.bytes_.size_ = size;
  }
  // Keeps the bytes alive for a device.
  static SharedBuf Alias(const MsgBuf& buffer) { return buffer.bytes_; }
  static std::span<std::byte> BytesOf(const SharedBuf& buffer) {
    return {buffer.data_, buffer.size_};
  }
};

// Prefetches the next small piece of a large message while other work goes on, which the processor
// would not do by itself. Larger pieces need no help.
inline void PrefetchNextPiece(std::span<const std::byte> message, size_t offset, size_t length) {
  constexpr size_t kLargestPrefetch = 2048;
  if (length > kLargestPrefetch) return;
  const size_t end = std::min(offset + 2 * length, message.size());
  for (size_t at = offset + length; at < end; at += kCacheLine) __builtin_prefetch(&message[at]);
}

// A buffer from the heap, which no device knows.
Block* NewUnpooledBlock(size_t size);
inline MsgBuf AllocateUnpooled(size_t size) {
  return BufferAccess::Adopt(NewUnpooledBlock(size), size);
}

// Clears a buffer that has just been allocated, before the application sees it.
inline MsgBuf Zeroed(MsgBuf buffer) {
  if (!BufferAccess::BlockOf(buffer)->newly_mapped) std::memset(buffer.data(), 0, buffer.size());
  return buffer;
}
inline absl::StatusOr<MsgBuf> Zeroed(absl::StatusOr<MsgBuf> buffer) {
  if (!buffer.ok()) return buffer;
  return Zeroed(*std::move(buffer));
}

}  // namespace flit::internal
