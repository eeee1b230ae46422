#include "flit/rpc/security/endpoint_crypto.h"

#include <utility>

#include "flit/rpc/security/noise.h"
#include "flit/rpc/security/session_cipher.h"

namespace flit::internal::security {
namespace {

static_assert(sizeof(wire::KeyOffer::message) == Noise::kOverhead &&
              sizeof(wire::KeyAnswer) == Noise::kOverhead + sizeof(wire::Parameters));

// One end of a handshake, in the time between its first and second messages.
class KeyExchange final : public KeyInitiator, public KeyResponder {
 public:
  KeyExchange(std::shared_ptr<GcmCache> cache, SharedKey key, Bytes prologue)
      : cache_(std::move(cache)),
        key_(std::move(key)),
        noise_(static_cast<const StoredKey&>(*key_).psk, prologue) {}

  Noise& noise() { return noise_; }

  SharedCipher Finish(Bytes answer, wire::Parameters& agreed) override {
    // Later versions may append parameters.
    std::vector<std::byte> payload(answer.size());
    const FailureTrap trap;
    Noise trial = noise_;
    if (answer.size() < sizeof(wire::KeyAnswer) || !trial.ReadSecond(answer, payload.data())) {
      return nullptr;
    }
    agreed = wire::Load<wire::Parameters>(payload.data());
    const Noise::Keys keys = trial.Split();
    if (!trap.status().ok()) return nullptr;
    return std::make_shared<SessionCipher>(cache_, key_, keys.from_initiator, keys.from_responder);
  }

  SharedCipher Finish(const wire::Parameters& agreed, wire::KeyAnswer& answer) override {
    noise_.WriteSecond(std::as_bytes(std::span(&agreed, 1)), answer.message.data());
    const Noise::Keys keys = noise_.Split();
    return std::make_shared<SessionCipher>(cache_, key_, keys.from_responder, keys.from_initiator);
  }

 private:
  const std::shared_ptr<GcmCache> cache_;
  const SharedKey key_;
  Noise noise_;
};

class EndpointCrypto final : public Crypto {
 public:
  explicit EndpointCrypto(std::shared_ptr<KeyStore> store)
      : store_(std::move(store)), generation_(store_->generation()) {}

  bool KeysChanged() override {
    const uint64_t present = store_->generation();
    return std::exchange(generation_, present) != present;
  }
  std::vector<SharedKey> NewestKeys(size_t most) override { return store_->Newest(most); }
  SharedKey FindKey(uint64_t id) override { return store_->Find(id); }

  absl::StatusOr<std::unique_ptr<KeyInitiator>> Initiate(const SharedKey& key, Bytes prologue,
                                                         wire::KeyOffer& offer) override {
    const FailureTrap trap;
    auto exchange = std::make_unique<KeyExchange>(cache_, key, prologue);
    exchange->noise().WriteFirst(DrawSecret(), {}, offer.message.data());
    if (trap.status().ok()) return exchange;
    return trap.status();
  }

  absl::StatusOr<std::unique_ptr<KeyResponder>> Respond(const SharedKey& key, Bytes prologue,
                                                        const wire::KeyOffer& offer) override {
    const FailureTrap trap;
    auto exchange = std::make_unique<KeyExchange>(cache_, key, prologue);
    Noise& noise = exchange->noise();
    const bool authentic =
        noise.ReadFirst(offer.message, nullptr) && noise.BeginSecond(DrawSecret());
    if (!trap.status().ok()) return trap.status();
    return std::unique_ptr<KeyResponder>(authentic ? std::move(exchange) : nullptr);
  }

 private:
  const std::shared_ptr<KeyStore> store_;
  const std::shared_ptr<GcmCache> cache_ = std::make_shared<GcmCache>();
  uint64_t generation_;
};

}  // namespace

std::unique_ptr<Crypto> StoredKeySource::ForEndpoint() {
  return std::make_unique<EndpointCrypto>(store_);
}

}  // namespace flit::internal::security
