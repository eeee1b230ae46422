#include "flit/transport/shm/segment.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace flit::internal::shm {

UniqueFd Segment::NewFile() {
  UniqueFd file(memfd_create("flit", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool is_made =
      file.valid() && ftruncate(file.get(), kBytes) == 0 &&
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  return is_made ? std::move(file) : UniqueFd();
}

std::optional<Segment> Segment::Map(const UniqueFd& file) {
  // The seal is checked before the size, which could otherwise change in between. A hole that is
  // punched in a file of huge pages can fault too, so those are refused.
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat about = {};
  struct statfs system = {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &about) != 0 ||
      about.st_size != kBytes || fstatfs(file.get(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC) {
    return std::nullopt;
  }
  void* const start = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return std::nullopt;
  // A child of fork() would keep the memory after both ends had gone.
  madvise(start, kBytes, MADV_DONTFORK);
  return Segment(static_cast<std::byte*>(start));
}

Ring Segment::RingAt(size_t index, uint64_t secret) const {
  static_assert(2 * sizeof(RingSignals) <= kSignalBytes);
  return {reinterpret_cast<RingSignals*>(start_.get()) + index,
          start_.get() + kSignalBytes + index * kRingBytes, secret};
}

void Segment::Unmap::operator()(std::byte* start) const { munmap(start, kBytes); }

}  // namespace flit::internal::shm
