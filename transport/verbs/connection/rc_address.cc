#include "flit/transport/verbs/connection/rc_address.h"

#include <bit>

namespace flit::internal::verbs {
namespace {

constexpr uint32_t kLeastMtu = 256;
constexpr uint32_t kMostMtu = 4096;

uint32_t Take(std::string_view& rest, size_t bytes) {
  uint32_t value = 0;
  for (size_t i = bytes; i-- > 0;) value = value << 8 | static_cast<uint8_t>(rest[i]);
  rest.remove_prefix(bytes);
  return value;
}

void Append(std::string& output, uint32_t value, size_t bytes) {
  for (; bytes > 0; --bytes, value >>= 8) output.push_back(static_cast<char>(value));
}

}  // namespace

std::optional<RcAddress> RcAddress::Parse(std::string_view bytes) {
  if (bytes.size() != kBytes) return std::nullopt;
  RcAddress address;
  for (uint8_t& byte : address.host.gid.bytes) byte = static_cast<uint8_t>(Take(bytes, 1));
  address.host.lid = Take(bytes, 2);
  address.link_layer = static_cast<LinkLayer>(Take(bytes, 1));
  address.reads_served = static_cast<uint8_t>(Take(bytes, 1));
  address.number = Take(bytes, 4);
  address.first_sequence = Take(bytes, 4);
  address.mtu = Take(bytes, 2);

  const bool mtu_fits =
      address.mtu >= kLeastMtu && address.mtu <= kMostMtu && std::has_single_bit(address.mtu);
  if (!mtu_fits || address.reads_served == 0 || address.first_sequence > kMostSequence ||
      !IsOrdinary(address.host, address.number, address.link_layer)) {
    return std::nullopt;
  }
  return address;
}

std::string RcAddress::Serialize() const {
  std::string bytes(host.gid.bytes.begin(), host.gid.bytes.end());
  Append(bytes, host.lid, 2);
  Append(bytes, static_cast<uint8_t>(link_layer), 1);
  Append(bytes, reads_served, 1);
  Append(bytes, number, 4);
  Append(bytes, first_sequence, 4);
  Append(bytes, mtu, 2);
  return bytes;
}

}  // namespace flit::internal::verbs
