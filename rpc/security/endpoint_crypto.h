#pragma once

#include <memory>

#include "flit/rpc/security/key_store.h"

namespace flit::internal::security {

// Noise handshakes with the store's keys, which end in a SessionCipher.
std::unique_ptr<Crypto> MakeEndpointCrypto(std::shared_ptr<KeyStore> store);

}  // namespace flit::internal::security
