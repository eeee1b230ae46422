// Maps offsets in a bulk handle to the segments of the caller's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/rpc/bulk.h"

namespace flit::internal {

inline bool Permits(BulkAccess given, BulkAccess wanted) {
  return (static_cast<uint8_t>(given) & static_cast<uint8_t>(wanted)) != 0;
}

class BulkLayout {
 public:
  static absl::StatusOr<BulkLayout> Of(const Bulk& bulk);

  uint64_t size() const { return size_; }
  BulkAccess access() const { return access_; }

  // The functions below require offsets within size().

  // The bytes from `offset` to the end of its segment.
  std::span<std::byte> At(uint64_t offset) const;
  // How many bytes from `offset` on, up to `most`, lie in segments smaller than `small`.
  uint32_t SmallRun(uint64_t offset, uint32_t most, size_t small) const;

  void CopyOut(uint64_t offset, std::span<std::byte> to) const;
  void CopyIn(uint64_t offset, std::span<const std::byte> from) const;

 private:
  struct Segment {
    uint64_t offset;
    std::span<std::byte> bytes;
  };

  const Segment* SegmentAt(uint64_t offset) const;
  template <typename Copy>
  void Walk(uint64_t offset, size_t length, Copy copy) const;

  std::vector<Segment> segments_;  // None is empty, and neighbours in memory are merged.
  uint64_t size_ = 0;
  BulkAccess access_ = {};
};

}  // namespace flit::internal
