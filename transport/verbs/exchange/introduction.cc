#include "flit/transport/verbs/exchange/introduction.h"

#include <endian.h>

#include <bit>
#include <cstring>

namespace flit::internal::verbs {
namespace {

// The message as it is sent, in network byte order.
struct WireIntroduction {
  uint32_t magic;
  uint8_t version;
  Introduction::Kind kind;
  uint16_t unused;
  uint64_t nonce;
  Gid gid;
  uint32_t number;
  uint32_t key;
  uint16_t lid;
  LinkLayer link_layer;
  std::array<uint8_t, 5> padding;
};

constexpr uint32_t kMagic = 0x464c5642;  // "FLVB"

}  // namespace

std::optional<Introduction> Introduction::Parse(std::span<const uint8_t> bytes) {
  if (bytes.size() < kBytes) return std::nullopt;
  WireIntroduction wire = {};
  std::memcpy(static_cast<void*>(&wire), bytes.data(), kBytes);
  if (be32toh(wire.magic) != kMagic) return std::nullopt;
  if (wire.kind != Kind::kQuestion && wire.kind != Kind::kAnswer) return std::nullopt;
  Introduction message = {.version = wire.version, .kind = wire.kind, .nonce = be64toh(wire.nonce)};
  if (message.version != kVersion) return message;

  const QueueAddress sender = {
      {wire.gid, be16toh(wire.lid)}, be32toh(wire.number), be32toh(wire.key)};
  if (!IsOrdinary(sender.host, sender.number, wire.link_layer)) return std::nullopt;
  if ((sender.key & kPrivilegedKey) != 0) return std::nullopt;
  message.link_layer = wire.link_layer;
  message.sender = sender;
  return message;
}

std::array<uint8_t, Introduction::kBytes> Introduction::Serialize() const {
  return std::bit_cast<std::array<uint8_t, kBytes>>(WireIntroduction{htobe32(kMagic),
                                                                     version,
                                                                     kind,
                                                                     0,
                                                                     htobe64(nonce),
                                                                     sender.host.gid,
                                                                     htobe32(sender.number),
                                                                     htobe32(sender.key),
                                                                     htobe16(sender.host.lid),
                                                                     link_layer,
                                                                     {}});
}

}  // namespace flit::internal::verbs
