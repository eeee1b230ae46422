// Writes Protobuf's wire format, so that a server can describe itself without linking Protobuf.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace flit::internal {

class ProtoWriter {
 public:
  const std::string& bytes() const { return bytes_; }

  ProtoWriter& Number(uint32_t field, uint64_t value) {
    AddVarint(field << 3);
    AddVarint(value);
    return *this;
  }
  ProtoWriter& Bytes(uint32_t field, std::string_view value) {
    AddVarint(field << 3 | kHasLength);
    AddVarint(value.size());
    bytes_ += value;
    return *this;
  }
  ProtoWriter& Nested(uint32_t field, const ProtoWriter& message) {
    return Bytes(field, message.bytes());
  }

 private:
  static constexpr uint32_t kHasLength = 2;

  void AddVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace flit::internal
