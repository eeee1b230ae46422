// Numbers that only this endpoint can predict: tokens, cookies and challenges. Each use hashes an
// input of a different length, so that no two uses collide.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "flit/rpc/handshake/siphash.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class Secrets {
 public:
  explicit Secrets(const std::array<uint64_t, 2>& key) : key_(key) {}

  // For tokens, nonces and jitter.
  uint64_t Draw() { return SipHash(key_, std::array{++draws_}); }

  // Names one attempt by one client to connect.
  uint64_t HandshakeId(const Route& from, uint64_t nonce) const {
    const auto route = std::bit_cast<std::array<uint64_t, 4>>(from.bytes);
    return SipHash(key_, std::array{route[0], route[1], route[2], route[3], nonce});
  }

  // A cookie shows that its holder receives at the address it claims. It is good for 8 to 16 s.
  uint64_t Cookie(uint64_t handshake, Instant now) const {
    const auto period = static_cast<uint64_t>(now.time_since_epoch() / kCookiePeriod);
    return SipHash(key_, std::array{handshake, period});
  }
  bool IsCookie(uint64_t cookie, uint64_t handshake, Instant now) const {
    return cookie == Cookie(handshake, now) || cookie == Cookie(handshake, now - kCookiePeriod);
  }

  // What a session's client has to repeat, to show that it receives at a new address.
  uint64_t Challenge(const Route& from, uint64_t token) const {
    return SipHash(key_, std::array<uint64_t, 3>{HandshakeId(from, token)});
  }

 private:
  static constexpr Duration kCookiePeriod = std::chrono::seconds(8);

  std::array<uint64_t, 2> key_;
  uint64_t draws_ = 0;
};

}  // namespace flit::internal
