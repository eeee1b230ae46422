// Copying a span of bytes.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

namespace flit::internal {

// GCC 12 compiles std::ranges::copy of spans to a loop over single bytes. The sizes that most
// messages have are copied here without a call. Either pointer may be null if there are no bytes.
[[gnu::always_inline]] inline void CopyBytes(std::span<const std::byte> from, void* destination) {
  auto* const to = static_cast<std::byte*>(destination);
  const size_t size = from.size();
  if (size >= 16 && size <= 32) [[likely]] {
    std::memcpy(to, from.data(), 16);
    std::memcpy(to + size - 16, from.data() + size - 16, 16);
  } else if (size != 0) {
    std::memcpy(to, from.data(), size);
  }
}

}  // namespace flit::internal
