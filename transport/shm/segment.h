// The memory that two endpoints share: a page of signals, and a ring for each direction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "flit/base/descriptor.h"
#include "flit/transport/shm/ring.h"

namespace flit::internal::shm {

class Segment {
 public:
  static constexpr size_t kSignalBytes = 4096;
  static constexpr size_t kBytes = kSignalBytes + 2 * size_t{kRingBytes};

  // A file that has no name, and whose size can never change. Invalid if the system refuses.
  static UniqueFd NewFile();
  // Nullopt unless it is such a file, on which no access can fault.
  static std::optional<Segment> Map(const UniqueFd& file);

  Ring ToServer(uint64_t secret) const { return RingAt(0, secret); }
  Ring ToClient(uint64_t secret) const { return RingAt(1, secret); }

 private:
  struct Unmap {
    void operator()(std::byte* start) const;
  };

  explicit Segment(std::byte* start) : start_(start) {}
  Ring RingAt(size_t index, uint64_t secret) const;

  std::unique_ptr<std::byte, Unmap> start_;
};

}  // namespace flit::internal::shm
