// The operations that a client sends to a region.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "flit/apps/pm/types.h"

namespace flit::pm::internal {

// The longest range of one operation.
inline constexpr uint32_t kMostData = 1 << 20;

// These numbers are part of the wire format.
enum class Kind : uint8_t {
  kWrite = 1,        // `data`, at `offset`.
  kWritten = 2,      // The range was written by RDMA, and the next drain is to cover it.
  kDrain = 3,        // `value` is a FlushType.
  kAtomicWrite = 4,  // `value`, at `offset`.
  kRead = 5,         // Gives the range's bytes.
  kSumPart = 6,      // Adds the range to the handle's running CRC32C.
  kChecksum = 7,     // Does so too, then gives the CRC32C, in 4 bytes, and resets it.
  kVerify = 8,       // Likewise, but fails unless it is `value`.
  kHash = 9,         // Gives the range's XXH3, in 8 bytes.
  kStamp = 10,       // `data` is a replica's new Stamp, which is durable when this is done.
};

struct Operation {
  Kind kind = Kind::kDrain;
  uint64_t offset = 0;
  uint32_t length = 0;  // The size of `data`, if there is any.
  uint64_t value = 0;
  const std::byte* data = nullptr;

  Range range() const { return {offset, length}; }
  bool has_data() const { return kind == Kind::kWrite || kind == Kind::kStamp; }
  bool gives() const {
    return kind == Kind::kRead || kind == Kind::kChecksum || kind == Kind::kHash;
  }
  std::span<const std::byte> bytes() const { return {data, has_data() ? length : 0}; }
  FlushType flush_type() const { return static_cast<FlushType>(value); }

  static Operation Write(uint64_t offset, std::span<const std::byte> bytes) {
    return {Kind::kWrite, offset, static_cast<uint32_t>(bytes.size()), 0, bytes.data()};
  }
  static Operation Drain(FlushType type) {
    return {Kind::kDrain, 0, 0, static_cast<uint8_t>(type)};
  }
  static Operation On(Kind kind, Range range, uint64_t value = 0) {
    return {kind, range.offset, static_cast<uint32_t>(range.length), value};
  }
};

}  // namespace flit::pm::internal
