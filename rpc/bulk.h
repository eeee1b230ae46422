// Bulk: memory that a caller lets a handler read or write.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace flit {

// The most Bulks that one call can have.
inline constexpr size_t kMaxBulks = 16;

// What a server may do to a caller's memory.
enum class BulkAccess : uint8_t { kRead = 1, kWrite = 2, kReadWrite = 3 };

// Memory that a caller exposes to the handler of one call, which sees a BulkHandle: its segments
// end to end, without the gaps. This is only a description, and may be copied and used again.
//
// The memory may be anywhere. From the start of the call until its callback begins, it must stay
// mapped, and the caller must neither change it nor read what is writable. After that nothing
// touches it, however the call ended. If the call fails, any part of it may have been written.
class Bulk {
 public:
  Bulk(std::span<const iovec> segments, BulkAccess access)
      : segments_(segments.begin(), segments.end()), access_(access) {}
  Bulk(std::span<std::byte> bytes, BulkAccess access)
      : segments_(1, {bytes.data(), bytes.size()}), access_(access) {}

  static Bulk Readable(std::span<const std::byte> bytes) {
    return {std::span(const_cast<std::byte*>(bytes.data()), bytes.size()), BulkAccess::kRead};
  }
  static Bulk Writable(std::span<std::byte> bytes) { return {bytes, BulkAccess::kWrite}; }

  std::span<const iovec> segments() const { return segments_; }
  BulkAccess access() const { return access_; }

 private:
  std::vector<iovec> segments_;
  BulkAccess access_;
};

}  // namespace flit
