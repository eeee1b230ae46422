// The interface for encrypting a session's packets, which rpc/security implements.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "flit/base/processor.h"

namespace flit::internal {

// Identifies a pre-shared key. It does not hold the secret.
struct PresharedKey {
  std::string name;
  uint64_t id = 0;                       // The same on every host that has the secret.
  std::array<uint64_t, 2> filter_key{};  // For wire::KeyOffer::filter.
  std::atomic<bool> removed = false;
};
using SharedKey = std::shared_ptr<const PresharedKey>;

// The cipher at one end of a connection. A packet's nonce comes from its header's type and number.
class PacketCipher {
 public:
  virtual ~PacketCipher() = default;

  virtual const PresharedKey& key() const = 0;

  // Starts loading what Seal and Open will need. Among many sessions that is seldom in the cache.
  virtual void Prefetch() const = 0;
  // Starts loading what Prefetch will need.
  static void PrefetchObject(const PacketCipher* cipher) { PrefetchLines<3 * kCacheLine>(cipher); }

  // Encrypts `packet` in place but for its header, then `tail` behind it, and appends the tag.
  // Numbers must not go down.
  virtual void Seal(std::span<std::byte> packet, std::span<const std::byte> tail) = 0;

  // Decrypts in place a packet that has its header and a tag. If it is not authentic, its bytes are
  // ruined, and nothing else has changed.
  virtual bool Open(std::span<std::byte> packet) = 0;
};
using SharedCipher = std::shared_ptr<PacketCipher>;

}  // namespace flit::internal
