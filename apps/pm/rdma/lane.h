// A lane carries a writer's one-sided RDMA operations, called moves, to the server in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "flit/apps/pm/region.h"

namespace flit::pm::internal {

struct Move {
  enum class Kind : uint8_t {
    kWrite,
    kRead,  // Its bytes are ignored. Its answer shows that earlier writes have been placed.
    kVisibleFlush,
    kPersistentFlush,
    kAtomicWrite,
  };

  Kind kind = Kind::kRead;
  Range range = {};
  uint64_t value = 0;
  std::byte* staged = nullptr;  // A write's bytes, from Lane::Stage.
};

// Moves complete in order. Once the lane is destroyed, it sends no more.
class Lane {
 public:
  static constexpr size_t kLongestWrite = 64 << 10;

  virtual ~Lane() = default;

  // Copies a write's bytes to where they can be sent from, or gives null until there is room.
  // Writes must be added in the order in which they were staged.
  virtual std::byte* Stage(std::span<const std::byte> bytes) = 0;
  // Takes the move for the next Send, or gives false until there is room.
  virtual bool Add(const Move& move) = 0;
  virtual absl::Status Send() = 0;
  virtual absl::Status Poll() = 0;

  // Counts that grow with each move. They are equal when no move is under way.
  virtual uint64_t added() const = 0;
  virtual uint64_t completed() const = 0;

  virtual uint64_t staged_bytes() const = 0;
  virtual RegionStats stats() const = 0;
};

}  // namespace flit::pm::internal
