// Memory for a program's own use, on hugepages where there are some. Not thread-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <map>

#include "common.h"

namespace erpc {

// Flit registers memory by itself, so this changes nothing.
enum class DoRegister { kTrue, kFalse };

// It does not own its bytes.
class Buffer {
 public:
  Buffer() : buf_(nullptr), class_size_(0) {}
  Buffer(uint8_t* bytes, size_t size) : buf_(bytes), class_size_(size) {}

  // Null if there was no memory.
  union {
    uint8_t* buf_;
    uint8_t* buf;
  };
  union {
    size_t class_size_;
    size_t class_size;
  };
};

class HugeAlloc {
 public:
  // The last two are eRPC's functions for registering memory, and are never called.
  template <typename Register, typename Deregister>
  HugeAlloc(size_t /*initial_size*/, size_t /*numa_node*/, const Register&, const Deregister&) {}
  HugeAlloc(const HugeAlloc&) = delete;
  HugeAlloc& operator=(const HugeAlloc&) = delete;
  // Frees all that it has given.
  ~HugeAlloc();

  // These give zeros. The first is aligned to a hugepage, and the second to a cache line.
  Buffer alloc_raw(size_t size, DoRegister);
  Buffer alloc(size_t size);
  // Throws std::runtime_error unless the buffer is one of this object's, and has not been freed.
  void free_buf(Buffer buffer);

  size_t get_stat_user_alloc_tot() const { return allocated_bytes_; }

 private:
  Buffer Allocate(size_t size, size_t alignment);

  std::map<uint8_t*, size_t> sizes_;
  size_t allocated_bytes_ = 0;
};

}  // namespace erpc
