#include "flit/transport/udp/datagram_memory.h"

#include <sys/mman.h>

#include <cerrno>

#include "flit/base/descriptor.h"

namespace flit::internal {

absl::StatusOr<DatagramMemory> DatagramMemory::Create(size_t buffers) {
  const size_t bytes = buffers * kStride;
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return SystemError(errno, "cannot map packet buffers");
  // With huge pages, one small packet would cost 2 MiB.
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return DatagramMemory(static_cast<std::byte*>(start), bytes);
}

void DatagramMemory::Unmap::operator()(std::byte* start) const { munmap(start, bytes); }

}  // namespace flit::internal
