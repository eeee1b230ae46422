// Counts the memory of all trees in this process: their nodes, layers and records, including those
// that are waiting to be freed. Thread-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace flit::masstree {

class Usage {
 public:
  // What an object of this size takes from glibc's heap.
  static constexpr size_t OnHeap(size_t bytes) {
    return std::max<size_t>((bytes + 23) / 16 * 16, 32);
  }

  static void Take(size_t bytes) { taken_.fetch_add(bytes, std::memory_order_relaxed); }
  static void Give(size_t bytes) { given_.fetch_add(bytes, std::memory_order_release); }

  static uint64_t bytes() {
    const uint64_t given = given_.load(std::memory_order_acquire);
    return ever_taken() - given;
  }
  static uint64_t ever_taken() { return taken_.load(std::memory_order_relaxed); }

 private:
  alignas(64) static inline std::atomic<uint64_t> taken_ = 0;
  alignas(64) static inline std::atomic<uint64_t> given_ = 0;
};

}  // namespace flit::masstree
