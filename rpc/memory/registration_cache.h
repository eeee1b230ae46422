// Finds or makes a device registration for any bytes that RDMA is to use. Thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "flit/rpc/options.h"
#include "flit/rpc/stats.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// Caches only what lies in a region, which is memory that its owner has promised to keep mapped,
// and forgets that before the region's destructor returns. So it needs to know nothing of munmap,
// and cannot serve a stale mapping. Other bytes are registered for one use.
class RegistrationCache final : public MemoryRegistrar {
 public:
  // With `needed` false, it caches nothing. `devices` must last until Close().
  RegistrationCache(MemoryRegistrar& devices, const RdmaOptions& options, bool needed);

  // Each makes `memory` a region for as long as the result lives, which may be longer than the
  // cache does. The first registers all of it, now and outside the limits; the second, none yet.
  absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> memory) override;
  std::unique_ptr<Registration> Declare(std::span<std::byte> memory);

  bool IsInRegion(std::span<const std::byte> bytes) const;
  // Let go of the result before the bytes can be unmapped.
  absl::StatusOr<std::shared_ptr<const Registration>> Find(std::span<std::byte> bytes);

  RegistrationStats stats() const;
  void Close();

 private:
  class Table;
  class Region;

  MemoryRegistrar& devices_;
  const std::shared_ptr<Table> table_;  // Null unless needed.
};

}  // namespace flit::internal
