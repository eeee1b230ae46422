// The types that the client and the server of persistent memory share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// Later releases may add fields to these structs: initialise them by name.
namespace flit::pm {

// Bytes of a region. Offsets always count from the region's start, whatever part a handle covers.
// It will never gain a field, so {offset, length} is safe.
struct Range {
  uint64_t offset = 0;
  uint64_t length = 0;

  uint64_t end() const { return offset + length; }
  // Right even if `other` runs past 2^64.
  bool Contains(Range other) const {
    return other.offset >= offset && other.length <= length &&
           other.offset - offset <= length - other.length;
  }
  bool Overlaps(Range other) const { return offset < other.end() && other.offset < end(); }

  friend bool operator==(const Range&, const Range&) = default;
};

enum class FlushType : uint8_t {
  kVisibility = 0,   // Other readers see the bytes. A power cut may lose them.
  kPersistence = 1,  // They also survive a power cut.
  kDeep = 2,         // They do so even if the platform fails to drain its queues. Slow.
};

// What a persistent flush guarantees on a region, weakest first.
enum class Durability : uint8_t {
  kNone = 0,              // Volatile memory. Only visibility is served.
  kEmulated = 1,          // Volatile memory that the operator declared persistent.
  kFileSync = 2,          // An ordinary file, synced to its device.
  kPersistentMemory = 3,  // devdax or fsdax.
};

// How writes and drains travel, slowest first.
enum class Path : uint8_t {
  kRpc = 0,       // In calls.
  kOneSided = 1,  // RDMA WRITE, and a call to drain.
  kNative = 2,    // RDMA WRITE and RDMA FLUSH.
};

enum class Access : uint8_t { kRead = 0, kReadWrite = 1 };

// "visibility", "persistence", "deep"; "none", "emulated", "file-sync", "persistent-memory"; "rpc",
// "one-sided", "native".
const char* NameOf(FlushType type);
const char* NameOf(Durability durability);
const char* NameOf(Path path);

// What Region::Checksum and Region::Verify use. Pass the result for earlier bytes to continue it.
uint32_t Crc32c(std::span<const std::byte> bytes, uint32_t earlier = 0);

// An RDMA port, from OpenRdma in flit/apps/pm/rdma/rdma.h.
class Rdma;

}  // namespace flit::pm
