// Sees every packet of endpoints that have keys, in the order in which each sends them.
#pragma once

#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "flit/rpc/wire/wire.h"
#include "flit/tests/sim/ledger.h"

namespace flit::testing {

class NonceWatch {
 public:
  void Check(std::span<const std::byte> packet, Ledger& ledger) {
    namespace wire = internal::wire;
    using enum wire::PacketType;
    const auto header = wire::Load<wire::Header>(packet.data());
    if (header.type == kHello || header.type == kCookie || header.type == kWelcome ||
        header.type == kRefuse || header.type == kChallenge ||
        (header.type == kReset && packet.size() == sizeof(header))) {
      return;
    }
    ledger.Require((header.flags & wire::kSealed) != 0, "a packet was not sealed");
    // The token stands for the connection's keys, and the nonce is the type and the number.
    uint64_t& highest = highest_[{header.token, header.type, wire::RailOf(header.number)}];
    ledger.Require(std::exchange(highest, header.number) < header.number, "a nonce was repeated");
    ++ledger.result.nonces;
  }

 private:
  std::map<std::tuple<uint64_t, internal::wire::PacketType, uint32_t>, uint64_t> highest_;
};

}  // namespace flit::testing
