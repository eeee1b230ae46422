// MsgBuffer points to a message's bytes without owning them. Copies are cheap and all name the same
// memory, but each has a size of its own.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace erpc {

namespace internal {
struct Allocation;
struct BufferFields;
}  // namespace internal

class MsgBuffer {
 public:
  MsgBuffer() : buf_(nullptr) {}

  size_t get_data_size() const { return size_; }
  // That of a request: at its server, and at its client once it has been enqueued.
  uint8_t get_req_type() const { return req_type_; }

  // Null in a buffer that is not valid.
  union {
    uint8_t* buf_;
    uint8_t* buf;
  };

 private:
  friend class RpcBase;
  friend struct internal::BufferFields;

  size_t size_ = 0;
  size_t capacity_ = 0;
  internal::Allocation* allocation_ = nullptr;  // Null unless from alloc_msg_buffer.
  uint8_t req_type_ = 0;
};

}  // namespace erpc
