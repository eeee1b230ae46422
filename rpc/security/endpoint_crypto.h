// Connects the protocol's handshake to Noise. A completed handshake gives a SessionCipher.
#pragma once

#include <memory>

#include "flit/rpc/security/key_store.h"

namespace flit::internal::security {

// Gives each endpoint a Crypto that uses the keys of `store`.
class StoredKeySource final : public KeySource {
 public:
  explicit StoredKeySource(std::shared_ptr<KeyStore> store) : store_(std::move(store)) {}

  std::unique_ptr<Crypto> ForEndpoint() override;

 private:
  const std::shared_ptr<KeyStore> store_;
};

}  // namespace flit::internal::security
