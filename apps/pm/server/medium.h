// The interface to the file or device that holds a region.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "flit/apps/pm/service.h"
#include "flit/base/descriptor.h"

namespace flit::pm::internal {

// Where a region's data and metadata lie. Callers keep within size(). Sync and Scan may block, and
// may run on other threads beside the rest.
//
// A write is durable after Fence() on memory, and after a Sync() that began later on a file.
class Medium {
 public:
  using Visitor = std::function<void(std::span<const std::byte>)>;

  virtual ~Medium() = default;

  virtual uint64_t size() const = 0;
  virtual Durability durability() const = 0;
  // Empty unless a device may write there directly.
  virtual std::span<std::byte> mapping() { return {}; }

  virtual absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) = 0;
  virtual absl::Status WriteAtomically(uint64_t offset, uint64_t value) = 0;
  // Treats what a device wrote into mapping() as if Write had.
  virtual void Adopt(Range /*range*/) {}
  virtual absl::Status Read(uint64_t offset, std::span<std::byte> into) = 0;

  virtual void Fence() {}
  // On memory, the deep flush. `touched` covers all that was written since the last.
  virtual absl::Status Sync(Range touched) = 0;

  // Passes the persistent copy of up to kMostData to `visit` in one piece, bypassing caches where
  // it can.
  virtual absl::Status Scan(Range range, const Visitor& visit) = 0;
};

struct OpenedMedium {
  std::unique_ptr<Medium> medium;
  bool created = false;  // It was just made, so it is blank.
};

// Locks what `spec` names, or with `create` makes it, and finds out how durable it is.
absl::StatusOr<OpenedMedium> OpenMedium(const RegionSpec& spec, bool emulated);

absl::StatusOr<std::unique_ptr<Medium>> NewFileMedium(flit::internal::UniqueFd file, uint64_t size);
// kPersistentMemory needs devdax or fsdax. The others take any file or device that can be mapped.
absl::StatusOr<std::unique_ptr<Medium>> NewMemoryMedium(flit::internal::UniqueFd file,
                                                        Durability durability);

}  // namespace flit::pm::internal
