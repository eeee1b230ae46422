// The benchmark's own small messages are structs of integers, sent as they lie in memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>

namespace flit::bench {

static_assert(std::endian::native == std::endian::little);

template <typename T>
concept Plain = std::has_unique_object_representations_v<T>;

template <Plain T>
std::span<const std::byte> BytesOf(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

// Null unless `bytes` is exactly one T.
template <Plain T>
std::optional<T> FromBytes(std::span<const std::byte> bytes) {
  if (bytes.size() != sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

}  // namespace flit::bench
