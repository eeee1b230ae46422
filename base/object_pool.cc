#include "flit/base/object_pool.h"

#include <sys/mman.h>

#include "flit/base/die.h"

namespace flit::internal {

std::byte* PoolMemory::Take(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  bytes = (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  if (unused_.size() < bytes) {
    const bool huge = taken_ >= kHugePage && bytes <= kHugePage;
    const size_t size = huge ? kHugePage : bytes;
    auto* block = static_cast<std::byte*>(std::aligned_alloc(huge ? kHugePage : kCacheLine, size));
    if (block == nullptr) Die("out of memory");
    if (huge) madvise(block, size, MADV_HUGEPAGE);
    unused_ = {blocks_.emplace_back(block).get(), size};
  }
  taken_ += bytes;
  return std::exchange(unused_, unused_.subspan(bytes)).data();
}

}  // namespace flit::internal
