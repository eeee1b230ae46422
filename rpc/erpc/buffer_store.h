// The buffers that a program has allocated from one Rpc. All but Lend are thread-safe.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "erpc/msg_buffer.h"
#include "flit/base/fork.h"
#include "flit/rpc/endpoint.h"

namespace erpc::internal {

class BufferStore;

// Owns the memory behind a MsgBuffer and all its copies.
struct Allocation {
  BufferStore* const store;
  flit::MsgBuf memory;  // Empty while this record is spare.
  int times_offered = 0;
  std::optional<flit::MemoryRegion> region;
};

class BufferStore {
 public:
  explicit BufferStore(flit::Endpoint& endpoint) : endpoint_(endpoint) {}

  // Gives an invalid buffer if there is no memory.
  MsgBuffer Allocate(size_t size, bool zeroed);

  // Ends the program's use of a buffer from any store's Allocate, and gives the memory, at the
  // buffer's present size. Throws if the buffer has been freed.
  static flit::MsgBuf Take(const MsgBuffer& buffer);

  // Lets Flit use the first `size` bytes of `buffer` in place, and runs `on_release` once it has
  // stopped. Gives an empty MsgBuf where it is better to copy. Only on the endpoint's thread.
  flit::MsgBuf Lend(const MsgBuffer& buffer, size_t size, flit::Function<void()> on_release);

  size_t allocated_bytes() const;

 private:
  flit::Endpoint& endpoint_;
  mutable flit::internal::ForkSafeMutex mutex_;
  std::deque<Allocation> allocations_;
  std::vector<Allocation*> spare_;
  size_t allocated_bytes_ = 0;
};

}  // namespace erpc::internal
