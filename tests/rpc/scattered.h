// Segments of memory to expose, with a gap before and after each that nothing may touch.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>
#include <vector>

#include "flit/rpc/bulk.h"

namespace flit::testing {

class Scattered {
 public:
  // The segments have these sizes, over and over, until they come to `size`. They lie in memory in
  // reverse order, and hold kBlank.
  Scattered(size_t size, std::span<const size_t> segment_sizes);
  Scattered(size_t size, std::initializer_list<size_t> segment_sizes)
      : Scattered(size, std::span(segment_sizes)) {}
  Scattered(const Scattered&) = delete;
  Scattered& operator=(const Scattered&) = delete;

  static constexpr std::byte kBlank{0x5A};

  Bulk As(BulkAccess access) const { return {segments_, access}; }
  std::span<std::byte> memory() { return memory_; }

  void Set(std::span<const std::byte> contents);
  std::vector<std::byte> Get() const;
  bool GapsAreIntact() const;
  // Gaps included.
  void Blank();
  bool IsBlank() const;

 private:
  const size_t size_;
  std::vector<std::byte> memory_;
  std::vector<iovec> segments_;
};

// What FillPattern gives.
std::vector<std::byte> PatternOf(size_t size, uint64_t seed);

}  // namespace flit::testing
