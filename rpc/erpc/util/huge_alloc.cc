#include "util/huge_alloc.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "flit/rpc/erpc/complaints.h"

namespace erpc {

HugeAlloc::~HugeAlloc() {
  for (const auto& [bytes, size] : sizes_) std::free(bytes);
}

Buffer HugeAlloc::alloc_raw(size_t size, DoRegister) { return Allocate(size, kHugepageSize); }

Buffer HugeAlloc::alloc(size_t size) {
  constexpr size_t kCacheLine = 64;
  return Allocate(size, size >= kHugepageSize ? kHugepageSize : kCacheLine);
}

Buffer HugeAlloc::Allocate(size_t size, size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<size_t>(size, 1)) != 0) return {};
  if (alignment == kHugepageSize) madvise(memory, size, MADV_HUGEPAGE);
  auto* const bytes = static_cast<uint8_t*>(std::memset(memory, 0, size));
  allocated_bytes_ += sizes_[bytes] = size;
  return {bytes, size};
}

void HugeAlloc::free_buf(Buffer buffer) {
  const auto entry = sizes_.extract(buffer.buf_);
  if (entry.empty()) internal::Throw("this Buffer has been freed, or is another HugeAlloc's");
  allocated_bytes_ -= entry.mapped();
  std::free(buffer.buf_);
}

}  // namespace erpc
