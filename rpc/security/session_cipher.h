// Encrypts and authenticates a session's packets. Each direction of each rail has its own key,
// which is replaced after every kPacketsPerKey packet numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/security/gcm_cache.h"

namespace flit::internal::security {

class SessionCipher final : public PacketCipher {
 public:
  // Even with the largest packets, that is 2^32 AES blocks: under a fifth of what TLS 1.3 allows a
  // key.
  static constexpr uint64_t kPacketsPerKey = 1 << 20;

  SessionCipher(std::shared_ptr<GcmCache> cache, SharedKey key, const Secret& sending,
                const Secret& receiving);
  ~SessionCipher() override;

  const PresharedKey& key() const override { return *key_; }
  void Prefetch() const override;
  void Seal(std::span<std::byte> packet, std::span<const std::byte> tail) override;
  bool Open(std::span<std::byte> packet) override;

 private:
  struct EpochKey {
    GcmCache::Ticket ticket;
    uint64_t epoch = 0;
    Secret secret;
  };

  struct RailKeys {
    EpochKey sending;
    EpochKey receiving;
    EpochKey previous;  // For packets that were overtaken at the change.
  };

  RailKeys KeysFrom(const Secret& sending, const Secret& receiving) const;
  RailKeys& KeysOf(uint32_t rail) { return rail == 0 ? first_rail_ : KeysOfFurther(rail); }
  RailKeys& KeysOfFurther(uint32_t rail);
  EpochKey Following(const EpochKey& key) const;
  void Replace(EpochKey& key, const EpochKey& replacement);

  const std::shared_ptr<GcmCache> cache_;
  RailKeys first_rail_;
  const SharedKey key_;
  const Secret first_sending_;
  const Secret first_receiving_;
  std::vector<RailKeys> further_rails_;  // Made on demand.
};

}  // namespace flit::internal::security
