// The parts of the public buffer types that need to know what a block is.
#include "flit/rpc/msg_buf.h"

#include <algorithm>

#include "flit/rpc/memory/buffer_pool.h"

namespace flit {
namespace internal {

void Retain(Block* block) { block->references.fetch_add(1, std::memory_order_relaxed); }

void Release(Block* block) { BufferPool::Release(block); }

}  // namespace internal

SharedBuf SharedBuf::Slice(size_t offset, size_t length) const {
  SharedBuf slice = *this;
  offset = std::min(offset, size_);
  slice.data_ += offset;
  slice.size_ = std::min(length, size_ - offset);
  return slice;
}

size_t MsgBuf::capacity() const { return bytes_.block_ == nullptr ? 0 : bytes_.block_->capacity; }

void MsgBuf::Resize(size_t size) {
  const size_t kept = std::min(size, bytes_.size_);
  Resize(size, kUninitialized);
  if (size == kept || bytes_.block_->is_applications) return;
  std::fill(begin() + kept, end(), std::byte{0});
}

void MsgBuf::Resize(size_t size, Uninitialized) {
  if (size <= capacity()) {
    bytes_.size_ = size;
    return;
  }
  internal::BufferPool* pool = bytes_.block_ == nullptr ? nullptr : bytes_.block_->pool;
  // Doubling, as the pool's size classes do, keeps repeated appends linear.
  MsgBuf larger = pool != nullptr ? pool->Allocate(size)
                                  : internal::AllocateUnpooled(std::max(size, 2 * capacity()));
  std::copy(begin(), end(), larger.begin());
  larger.bytes_.size_ = size;
  *this = std::move(larger);
}

}  // namespace flit
