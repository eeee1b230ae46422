// The entries of a leaf: a slice of a key, with either a value or a deeper layer.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace flit::masstree {

class Layer;

// Eight bytes of a key, padded with zeros, as a number that sorts as they do.
using Slice = uint64_t;
inline constexpr size_t kSliceBytes = sizeof(Slice);
inline constexpr Slice kLastSlice = UINT64_MAX;

static_assert(std::endian::native == std::endian::little);

// The part of a key that one layer indexes. The length distinguishes "a" from "a\0".
struct Place {
  static constexpr uint8_t kGoesOn = kSliceBytes + 1;

  // `rest` is the key, less what the layers above have used.
  static Place Of(std::string_view rest) {
    uint64_t bytes = 0;
    if (rest.size() >= kSliceBytes) {
      std::memcpy(&bytes, rest.data(), kSliceBytes);
    } else {
      rest.copy(reinterpret_cast<char*>(&bytes), rest.size());
    }
    return {.slice = __builtin_bswap64(bytes),
            .length = static_cast<uint8_t>(std::min<size_t>(rest.size(), kGoesOn))};
  }

  bool goes_on() const { return length == kGoesOn; }
  auto operator<=>(const Place&) const = default;

  Slice slice = 0;
  uint8_t length = 0;
};

// Holds a value, and the end of its key, when they do not fit in a leaf. It is immutable, and is
// valid in any deeper layer too, so a new layer takes it over without a copy.
class Record {
 public:
  // Keeps `key` from `offset` on, if it is that long.
  static Record* Create(std::string_view key, size_t offset, std::string_view value);
  static void Destroy(void* record);
  static size_t FootprintFor(std::string_view key, size_t offset, std::string_view value) {
    return sizeof(Record) + key.size() - std::min(offset, key.size()) + value.size();
  }

  std::string_view KeyFrom(size_t offset) const {
    const size_t size = key_size_ - offset;
    return {bytes() + kept_size_ - size, size};
  }
  std::string_view value() const { return {bytes() + kept_size_, value_size_}; }
  size_t footprint() const { return sizeof(Record) + kept_size_ + value_size_; }

 private:
  Record(size_t key_size, size_t kept_size, size_t value_size)
      : value_size_(static_cast<uint32_t>(value_size)),
        key_size_(static_cast<uint16_t>(key_size)),
        kept_size_(static_cast<uint16_t>(kept_size)) {}

  const char* bytes() const { return reinterpret_cast<const char*>(this + 1); }

  uint32_t value_size_;
  uint16_t key_size_;
  uint16_t kept_size_;
};

// A copy of one of a leaf's slots.
struct Entry {
  // A form below these means that the value is in `payload` itself, and is that value's length.
  static constexpr uint8_t kRecord = sizeof(uint64_t) + 1;
  static constexpr uint8_t kLayer = kRecord + 1;

  // For the layer whose slice of `key` starts at `offset`. May create a Record.
  static Entry For(std::string_view key, size_t offset, std::string_view value);
  // The footprint of that Record, or zero if it needs none.
  static size_t RecordBytesFor(std::string_view key, size_t offset, std::string_view value);

  bool has_record() const { return form == kRecord; }
  bool has_layer() const { return form == kLayer; }
  Record* record() const { return std::bit_cast<Record*>(payload); }
  Layer* layer() const { return std::bit_cast<Layer*>(payload); }

  // Valid only as long as this copy is.
  std::string_view value() const {
    if (has_record()) return record()->value();
    return {reinterpret_cast<const char*>(&payload), form};
  }

  // For an entry with no layer, which lies at `key`'s place in the layer at `offset`.
  bool Holds(std::string_view key, size_t offset) const {
    const size_t rest = offset + kSliceBytes;
    return !place.goes_on() || record()->KeyFrom(rest) == key.substr(rest);
  }

  Place place;
  uint8_t form = 0;
  uint64_t payload = 0;
};

}  // namespace flit::masstree
