#include "flit/apps/bench/floor/message_buffers.h"

#include <sys/mman.h>

#include <cstring>

#include "flit/apps/bench/workload/payload.h"

namespace flit::bench {

MessageBuffers::Memory MessageBuffers::Allocate(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  const size_t rounded = (bytes / kHugePage + 1) * kHugePage;
  Memory memory(static_cast<std::byte*>(std::aligned_alloc(kHugePage, rounded)));
  if (memory != nullptr) madvise(memory.get(), rounded, MADV_HUGEPAGE);
  return memory;
}

absl::Status MessageBuffers::Resize(size_t bytes) {
  if (source_ != nullptr && bytes == bytes_) return absl::OkStatus();
  source_ = Allocate(bytes);
  destination_ = Allocate(bytes);
  if (source_ == nullptr || destination_ == nullptr) {
    *this = {};
    return absl::ResourceExhaustedError("no memory for the floor's messages");
  }
  bytes_ = bytes;
  FillPayload({source_.get(), bytes}, /*call=*/0);
  std::memset(destination_.get(), 0, bytes);
  return absl::OkStatus();
}

bool MessageBuffers::CheckAndClear() {
  const bool equal = std::memcmp(destination_.get(), source_.get(), bytes_) == 0;
  std::memset(destination_.get(), 0, bytes_);
  return equal;
}

}  // namespace flit::bench
