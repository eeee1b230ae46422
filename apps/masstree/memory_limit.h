// The server's limit on the memory that the store takes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "absl/status/status.h"
#include "flit/apps/support/memory_allowance.h"

namespace flit::masstree {

// Decides whether the store may grow. Thread-safe.
//
// It keeps the store's Usage within a limit. The process takes more than that, for its threads, its
// buffers and the gaps in its heap, so the limit falls if the process comes close to its allowance.
class MemoryLimit {
 public:
  explicit MemoryLimit(uint64_t bytes, const apps::MemoryAllowance& allowance = {})
      : configured_(bytes), allowance_(allowance), limit_(bytes) {}

  bool HasRoomFor(size_t bytes);
  // RESOURCE_EXHAUSTED, with the figures and what to do.
  absl::Status Refusal() const;

 private:
  void Measure();

  const uint64_t configured_;
  const apps::MemoryAllowance allowance_;
  std::atomic<uint64_t> limit_;
  // The value of Usage::ever_taken at which to measure again.
  std::atomic<uint64_t> next_measurement_ = 0;
  std::mutex mutex_;
  uint64_t least_remaining_ = UINT64_MAX;  // Since the limit began to fall.
};

}  // namespace flit::masstree
