// Anonymous memory, on hugepages where the system has some, registered with a device. Its pages
// come from the NUMA node of the thread that first touches them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class Slab {
 public:
  static constexpr size_t kHugePage = size_t{2} << 20;

  // `size` is a power of two. `device` may be null. Memory that the device refuses is still of use,
  // since a transport copies what it cannot gather; `refusal` then says why.
  static absl::StatusOr<std::unique_ptr<Slab>> Map(size_t size, MemoryRegistrar* device,
                                                   absl::Status& refusal);

  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  std::span<std::byte> memory() const { return memory_; }
  const Registration* registration() const { return registration_.get(); }

 private:
  explicit Slab(std::span<std::byte> memory) : memory_(memory) {}

  std::span<std::byte> memory_;
  std::unique_ptr<Registration> registration_;
};

}  // namespace flit::internal
