#pragma once

#include <cstdint>
#include <memory>

#include "flit/rpc/protocol/crypto.h"
#include "flit/rpc/security/gcm_cache.h"

namespace flit::internal::security {

// Each direction has a key of its own, which is replaced after every kPacketsPerKey numbers.
class SessionCipher final : public PacketCipher {
 public:
  // Of the largest packets, that is 2^32 AES blocks: under a fifth of what TLS 1.3 allows a key.
  static constexpr uint64_t kPacketsPerKey = 1 << 20;

  SessionCipher(std::shared_ptr<GcmCache> cache, SharedKey key, const Secret& sending,
                const Secret& receiving);
  ~SessionCipher() override;

  const PresharedKey& key() const override { return *key_; }
  void Seal(std::span<std::byte> packet, std::span<const std::byte> tail) override;
  bool Open(std::span<std::byte> packet) override;

 private:
  struct EpochKey {
    uint64_t serial = 0;
    uint64_t epoch = 0;
    Secret secret;
  };

  EpochKey Following(const EpochKey& key) const;
  void Replace(EpochKey& key, const EpochKey& replacement);

  const std::shared_ptr<GcmCache> cache_;
  const SharedKey key_;
  EpochKey sending_;
  EpochKey receiving_;
  EpochKey previous_;  // For packets that were overtaken at the change.
};

}  // namespace flit::internal::security
