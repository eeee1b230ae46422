// The handshake's cryptography. rpc/security implements it, so only users of keys link OpenSSL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/rpc/link/packet_cipher.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

// A client's side of the key exchange, after it has made its offer.
class KeyInitiator {
 public:
  virtual ~KeyInitiator() = default;

  // Returns null if `answer` is not authentic. It may then be called again with another.
  virtual SharedCipher Finish(std::span<const std::byte> answer, wire::Parameters& agreed) = 0;
};

// A server's side of the key exchange, after it has received an authentic offer.
class KeyResponder {
 public:
  virtual ~KeyResponder() = default;

  // Writes the answer and returns the session's cipher. Call it only once.
  virtual SharedCipher Finish(const wire::Parameters& agreed, wire::KeyAnswer& answer) = 0;
};

// One endpoint's keys. Only the endpoint's thread may use this, or anything that it makes.
class Crypto {
 public:
  virtual ~Crypto() = default;

  // Whether keys have been added or removed since the previous call.
  virtual bool KeysChanged() = 0;
  // Returns the newest key first.
  virtual std::vector<SharedKey> NewestKeys(size_t most) = 0;
  virtual SharedKey FindKey(uint64_t id) = 0;

  // These two give an error if the crypto library refuses an algorithm.

  // Fills in `offer.message`.
  virtual absl::StatusOr<std::unique_ptr<KeyInitiator>> Initiate(
      const SharedKey& key, std::span<const std::byte> prologue, wire::KeyOffer& offer) = 0;
  // Null if the offer is not authentic.
  virtual absl::StatusOr<std::unique_ptr<KeyResponder>> Respond(const SharedKey& key,
                                                                std::span<const std::byte> prologue,
                                                                const wire::KeyOffer& offer) = 0;
};

class KeySource {
 public:
  virtual ~KeySource() = default;
  virtual std::unique_ptr<Crypto> ForEndpoint() = 0;
};

}  // namespace flit::internal
