// Gives this layer access to the private fields of a MsgBuffer.
#pragma once

#include <cstddef>
#include <span>

#include "erpc/msg_buffer.h"
#include "flit/base/copy_bytes.h"

namespace erpc::internal {

struct BufferFields {
  static void Point(MsgBuffer& buffer, const std::byte* data, size_t size) {
    buffer.buf_ = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(data));
    buffer.size_ = buffer.capacity_ = size;
  }
  static void SetSize(MsgBuffer& buffer, size_t size) { buffer.size_ = size; }
  static void SetType(MsgBuffer& buffer, uint8_t req_type) { buffer.req_type_ = req_type; }
  static void SetAllocation(MsgBuffer& buffer, Allocation* allocation) {
    buffer.allocation_ = allocation;
  }

  static std::span<std::byte> Bytes(const MsgBuffer& buffer) {
    return {reinterpret_cast<std::byte*>(buffer.buf_), buffer.size_};
  }
  static size_t Capacity(const MsgBuffer& buffer) { return buffer.capacity_; }
  static Allocation* AllocationOf(const MsgBuffer& buffer) { return buffer.allocation_; }
};

using flit::internal::CopyBytes;

}  // namespace erpc::internal
