// Little-endian fields, for messages and files.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace flit::apps {

static_assert(std::endian::native == std::endian::little);

inline std::span<const std::byte> AsBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}
inline std::span<std::byte> AsWritableBytes(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}
inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <std::unsigned_integral T>
T LoadField(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

// Gives the address after the field.
template <std::unsigned_integral T>
std::byte* StoreField(void* to, T value) {
  std::memcpy(to, &value, sizeof(value));
  return static_cast<std::byte*>(to) + sizeof(value);
}

// Appends to a string.
class ByteWriter {
 public:
  explicit ByteWriter(std::string& output) : output_(output) {}

  ByteWriter& U8(uint8_t value) { return Field(value); }
  ByteWriter& U32(uint32_t value) { return Field(value); }
  ByteWriter& U64(uint64_t value) { return Field(value); }
  ByteWriter& Raw(std::string_view bytes) {
    output_.append(bytes);
    return *this;
  }
  // Writes a 32-bit length, and then the bytes.
  ByteWriter& Text(std::string_view bytes) {
    return U32(static_cast<uint32_t>(bytes.size())).Raw(bytes);
  }

 private:
  template <typename T>
  ByteWriter& Field(T value) {
    return Raw({reinterpret_cast<const char*>(&value), sizeof(value)});
  }

  std::string& output_;
};

// Reads fields from untrusted bytes. Past the end it gives zeros and empty text, and ok() is false.
class ByteReader {
 public:
  explicit ByteReader(std::string_view input) : rest_(input) {}

  uint8_t U8() { return Field<uint8_t>(); }
  uint32_t U32() { return Field<uint32_t>(); }
  uint64_t U64() { return Field<uint64_t>(); }
  std::string_view Raw(size_t size) {
    if (size > rest_.size()) {
      Refuse();
      return {};
    }
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::string_view Text() { return Raw(U32()); }

  // One byte, from zero up to `last`.
  template <typename Enum>
  Enum UpTo(Enum last) {
    const uint8_t value = U8();
    if (value <= static_cast<uint8_t>(last)) return static_cast<Enum>(value);
    Refuse();
    return last;
  }

  void Refuse() {
    ok_ = false;
    rest_ = {};
  }

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }

 private:
  template <typename T>
  T Field() {
    const std::string_view bytes = Raw(sizeof(T));
    return bytes.empty() ? 0 : LoadField<T>(bytes.data());
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace flit::apps
