// What a peer needs to know to connect to an RcConnection.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flit/transport/verbs/device/queue_address.h"

namespace flit::internal::verbs {

struct RcAddress {
  static constexpr size_t kBytes = 30;
  static constexpr uint32_t kMostSequence = 0xff'ffff;

  // Returns nullopt if the bytes, which need not be trusted, are malformed.
  static std::optional<RcAddress> Parse(std::string_view bytes);
  // Little-endian: GID 16, LID 2, link layer 1, reads 1, number 4, sequence 4, MTU 2.
  std::string Serialize() const;

  friend bool operator==(const RcAddress&, const RcAddress&) = default;

  Host host;
  LinkLayer link_layer = LinkLayer::kEthernet;
  uint8_t reads_served = 0;  // How many READs, FLUSHes and ATOMIC WRITEs it takes at once.
  uint32_t number = 0;
  uint32_t first_sequence = 0;
  uint32_t mtu = 0;
};

}  // namespace flit::internal::verbs
