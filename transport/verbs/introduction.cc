#include "flit/transport/verbs/introduction.h"

#include <algorithm>

namespace flit::internal::verbs {
namespace {

struct Field {
  size_t offset;
  size_t bytes;
};

constexpr Field kMagicField = {0, 4};
constexpr Field kVersionField = {4, 1};
constexpr Field kKindField = {5, 1};
constexpr Field kNonceField = {8, 8};
constexpr Field kGidField = {16, 16};
constexpr Field kNumberField = {32, 4};
constexpr Field kKeyField = {36, 4};
constexpr Field kLidField = {40, 2};
constexpr Field kLinkLayerField = {42, 1};

constexpr uint32_t kMagic = 0x464c5642;  // "FLVB"

uint64_t Read(std::span<const uint8_t> bytes, Field field) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes.subspan(field.offset, field.bytes)) value = value << 8 | byte;
  return value;
}

void Write(std::span<uint8_t> bytes, Field field, uint64_t value) {
  for (size_t i = field.bytes; i-- > 0; value >>= 8) {
    bytes[field.offset + i] = static_cast<uint8_t>(value);
  }
}

}  // namespace

std::optional<Introduction> Introduction::Parse(std::span<const uint8_t> bytes) {
  if (bytes.size() < kBytes || Read(bytes, kMagicField) != kMagic) return std::nullopt;
  Introduction message = {.version = static_cast<uint8_t>(Read(bytes, kVersionField)),
                          .kind = static_cast<Kind>(Read(bytes, kKindField)),
                          .nonce = Read(bytes, kNonceField)};
  if (message.kind != Kind::kQuestion && message.kind != Kind::kAnswer) return std::nullopt;
  if (message.version != kVersion) return message;

  message.link_layer = static_cast<LinkLayer>(Read(bytes, kLinkLayerField));
  QueueAddress& sender = message.sender;
  std::ranges::copy(bytes.subspan(kGidField.offset, kGidField.bytes),
                    sender.host.gid.bytes.begin());
  sender.host.lid = static_cast<uint32_t>(Read(bytes, kLidField));
  sender.number = static_cast<uint32_t>(Read(bytes, kNumberField));
  sender.key = static_cast<uint32_t>(Read(bytes, kKeyField));
  if (!IsOrdinary(sender.host, sender.number, message.link_layer)) return std::nullopt;
  if ((sender.key & kPrivilegedKey) != 0) return std::nullopt;
  return message;
}

std::array<uint8_t, Introduction::kBytes> Introduction::Serialize() const {
  std::array<uint8_t, kBytes> bytes{};
  Write(bytes, kMagicField, kMagic);
  Write(bytes, kVersionField, version);
  Write(bytes, kKindField, static_cast<uint8_t>(kind));
  Write(bytes, kNonceField, nonce);
  std::ranges::copy(sender.host.gid.bytes, &bytes[kGidField.offset]);
  Write(bytes, kNumberField, sender.number);
  Write(bytes, kKeyField, sender.key);
  Write(bytes, kLidField, sender.host.lid);
  Write(bytes, kLinkLayerField, static_cast<uint8_t>(link_layer));
  return bytes;
}

}  // namespace flit::internal::verbs
