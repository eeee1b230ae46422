#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "erpc/msg_buffer.h"

namespace erpc::internal {

// The layer's access to what programs cannot touch in a MsgBuffer.
struct BufferFields {
  static void Point(MsgBuffer& buffer, const std::byte* data, size_t size) {
    buffer.buf_ = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(data));
    buffer.size_ = buffer.capacity_ = size;
  }
  static void SetSize(MsgBuffer& buffer, size_t size) { buffer.size_ = size; }
  static void SetAllocation(MsgBuffer& buffer, Allocation* allocation) {
    buffer.allocation_ = allocation;
  }

  static std::span<std::byte> Bytes(const MsgBuffer& buffer) {
    return {reinterpret_cast<std::byte*>(buffer.buf_), buffer.size_};
  }
  static size_t Capacity(const MsgBuffer& buffer) { return buffer.capacity_; }
  static Allocation* AllocationOf(const MsgBuffer& buffer) { return buffer.allocation_; }
};

// memcpy, without the call for the sizes that most messages have. Either pointer may be null if
// there is nothing to copy.
inline void CopyBytes(std::span<const std::byte> from, void* destination) {
  auto* const to = static_cast<std::byte*>(destination);
  const size_t size = from.size();
  if (size >= 16 && size <= 32) {
    std::memcpy(to, from.data(), 16);
    std::memcpy(to + size - 16, from.data() + size - 16, 16);
  } else if (size != 0) {
    std::memcpy(to, from.data(), size);
  }
}

}  // namespace erpc::internal
