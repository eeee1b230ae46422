#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/rpc/wire/wire.h"

// What the protocol asks of cryptography. rpc/security answers, so that only programs with keys
// link OpenSSL.
namespace flit::internal {

// A key, without its secret.
struct PresharedKey {
  std::string name;
  uint64_t id = 0;                       // The same wherever the secret is.
  std::array<uint64_t, 2> filter_key{};  // For wire::KeyOffer::filter.
  std::atomic<bool> removed = false;
};
using SharedKey = std::shared_ptr<const PresharedKey>;

// One end of one connection. It takes each packet's nonce from the type and number in its header.
class PacketCipher {
 public:
  virtual ~PacketCipher() = default;

  virtual const PresharedKey& key() const = 0;

  // Encrypts `packet` in place but for its header, then `tail` behind it, and appends the tag.
  // Numbers must not go down.
  virtual void Seal(std::span<std::byte> packet, std::span<const std::byte> tail) = 0;

  // Decrypts in place a packet that has its header and a tag. If it is not authentic, its bytes are
  // ruined, and nothing else has changed.
  virtual bool Open(std::span<std::byte> packet) = 0;
};
using SharedCipher = std::shared_ptr<PacketCipher>;

// A client that has made its offer.
class Initiator {
 public:
  virtual ~Initiator() = default;

  // Null if `answer` is not the authentic one. It may then be tried with another.
  virtual SharedCipher Finish(std::span<const std::byte> answer, wire::Parameters& agreed) = 0;
};

// A server that has had an authentic offer.
class Responder {
 public:
  virtual ~Responder() = default;

  // Only once.
  virtual SharedCipher Finish(const wire::Parameters& agreed, wire::KeyAnswer& answer) = 0;
};

// One endpoint's, and for its thread alone, as is everything that it makes.
class Crypto {
 public:
  virtual ~Crypto() = default;

  // Whether keys have been added or removed since the previous call.
  virtual bool KeysChanged() = 0;
  // The latest first.
  virtual std::vector<SharedKey> NewestKeys(size_t most) = 0;
  virtual SharedKey FindKey(uint64_t id) = 0;

  // These two give an error if the crypto library refuses an algorithm.

  // Fills in `offer.message`.
  virtual absl::StatusOr<std::unique_ptr<Initiator>> Initiate(const SharedKey& key,
                                                              std::span<const std::byte> prologue,
                                                              wire::KeyOffer& offer) = 0;
  // Null if the offer is not authentic.
  virtual absl::StatusOr<std::unique_ptr<Responder>> Respond(const SharedKey& key,
                                                             std::span<const std::byte> prologue,
                                                             const wire::KeyOffer& offer) = 0;
};

class KeySource {
 public:
  virtual ~KeySource() = default;
  virtual std::unique_ptr<Crypto> ForEndpoint() = 0;
};

}  // namespace flit::internal
