#include "flit/rpc/memory/slab.h"

#include <sys/mman.h>

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "flit/base/poison.h"

namespace flit::internal {
namespace {

std::byte* MapAnonymous(size_t size, int flags) {
  void* memory =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<std::byte*>(memory);
}

// mmap checks only that the host has hugepages. A cgroup's limit is checked on first touch, with
// SIGBUS. MAP_POPULATE stops silently at that limit, so check that the last page is resident.
std::byte* MapReservedHugepages(size_t size) {
  constexpr int kTwoMebibytePages = 21 << MAP_HUGE_SHIFT;
  std::byte* memory = MapAnonymous(size, MAP_HUGETLB | kTwoMebibytePages | MAP_POPULATE);
  if (memory == nullptr) return nullptr;
  unsigned char resident = 0;
  if (mincore(memory + size - Slab::kHugePage, 1, &resident) == 0 && (resident & 1) != 0) {
    return memory;
  }
  munmap(memory, size);
  return nullptr;
}

std::byte* MapHuge(size_t size) {
  if (std::byte* reserved = MapReservedHugepages(size)) return reserved;
  // Transparent hugepages cover only aligned ranges, so map more and trim.
  std::byte* padded = MapAnonymous(size + Slab::kHugePage, 0);
  if (padded == nullptr) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(padded) % Slab::kHugePage;
  if (lead != 0) munmap(padded, lead);
  munmap(padded + lead + size, Slab::kHugePage - lead);
  madvise(padded + lead, size, MADV_HUGEPAGE);
  return padded + lead;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Slab>> Slab::Map(size_t size, MemoryRegistrar* device,
                                                absl::Status& refusal) {
  std::byte* memory = size >= kHugePage ? MapHuge(size) : MapAnonymous(size, 0);
  if (memory == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot map ", size, " bytes of memory"));
  }
  std::unique_ptr<Slab> slab(new Slab({memory, size}));
  if (device != nullptr) {
    absl::StatusOr<std::unique_ptr<Registration>> registration = device->Register(slab->memory_);
    refusal.Update(registration.status());
    if (registration.ok()) slab->registration_ = *std::move(registration);
  }
  return slab;
}

Slab::~Slab() {
  registration_.reset();
  Unpoison(memory_.data(), memory_.size());
  munmap(memory_.data(), memory_.size());
}

}  // namespace flit::internal
