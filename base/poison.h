// Lets AddressSanitizer see use after free in memory that a pool recycles. No cost otherwise.
#pragma once

#include <cstddef>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

namespace flit::internal {

inline void Poison([[maybe_unused]] const void* memory, [[maybe_unused]] size_t size) {
#ifdef ASAN_POISON_MEMORY_REGION
  ASAN_POISON_MEMORY_REGION(memory, size);
#endif
}

inline void Unpoison([[maybe_unused]] const void* memory, [[maybe_unused]] size_t size) {
#ifdef ASAN_UNPOISON_MEMORY_REGION
  ASAN_UNPOISON_MEMORY_REGION(memory, size);
#endif
}

}  // namespace flit::internal
