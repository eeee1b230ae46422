// MemoryRegion: application memory that Flit can send from and receive into without a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "flit/rpc/function.h"
#include "flit/rpc/msg_buf.h"

namespace flit {

namespace internal {
struct RegisteredMemory;
}

enum class Pinning : uint8_t {
  kWhole,  // All of the memory is registered at once, and stays so.
  // Parts are registered when RDMA first uses them, and stay within RdmaOptions' cache limits.
  // Datagrams copy from it where the device needs registered memory.
  kOnDemand,
};

// It comes from Endpoint::RegisterMemory, and is copyable and thread-safe. The memory must stay
// mapped until every copy and every wrapped buffer is gone. Until then its pages must not be
// replaced either, as by MAP_FIXED, MADV_DONTNEED or a punched hole. By then every registration of
// it has gone too, except for those of calls that still expose it.
class MemoryRegion {
 public:
  // A buffer over `bytes`, which must lie within the region: to send, or to receive a reply.
  // `on_release` runs once the last reference is gone, the device's included, inside a poll of the
  // endpoint; if the endpoint is gone, it runs on the thread that drops that reference. On an
  // error it never runs.
  absl::StatusOr<MsgBuf> Wrap(std::span<std::byte> bytes, Function<void()> on_release = {}) const;

 private:
  friend class Endpoint;

  explicit MemoryRegion(std::shared_ptr<internal::RegisteredMemory> region)
      : region_(std::move(region)) {}

  std::shared_ptr<internal::RegisteredMemory> region_;
};

}  // namespace flit
