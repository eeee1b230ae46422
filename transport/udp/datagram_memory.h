// Buffers that each hold the largest datagram. Only the pages that get written cost memory.
#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"

namespace flit::internal {

class DatagramMemory {
 public:
  static constexpr size_t kBufferBytes = 64 * 1024;

  static absl::StatusOr<DatagramMemory> Create(size_t buffers);

  std::byte* buffer(size_t index) const { return mapping_.get() + index * kStride; }

 private:
  // Three extra cache lines put the buffers' first bytes in different cache sets.
  static constexpr size_t kStride = kBufferBytes + size_t{3} * 64;

  struct Unmap {
    size_t bytes;
    void operator()(std::byte* start) const;
  };

  DatagramMemory(std::byte* start, size_t bytes) : mapping_(start, Unmap{bytes}) {}

  std::unique_ptr<std::byte, Unmap> mapping_;
};

}  // namespace flit::internal
