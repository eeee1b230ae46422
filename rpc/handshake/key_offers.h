// The key offers in a handshake: made by the client, and screened by the server.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// A client's offers, one for each key and cookie that it has tried. Refusals and cookies can be
// forged, so they only lead to new offers, and the answer to an earlier offer stays valid.
class KeyOffers {
 public:
  static constexpr size_t kMostKeysTried = 8;

  explicit KeyOffers(Crypto& crypto) : crypto_(crypto), keys_(crypto.NewestKeys(kMostKeysTried)) {}

  bool has_keys() const { return !keys_.empty(); }

  // The offer for a hello with this header and these parameters. Requires has_keys().
  absl::StatusOr<wire::KeyOffer> For(const wire::Header& hello, const wire::Parameters& parameters);

  // The next attempt tries an older key, however many refusals come before it.
  void OnRefusal(const wire::Header& refusal);
  void BeginAttempt() { refusals_ += std::exchange(refused_, false) ? 1 : 0; }
  bool all_refused() const { return refusals_ >= keys_.size(); }

  // Null unless the welcome is the authentic answer to one of the offers.
  SharedCipher Finish(wire::Packet welcome, wire::Parameters& agreed);

 private:
  struct Made {
    uint64_t cookie;
    const PresharedKey* key;
    wire::KeyOffer offer;
    std::unique_ptr<KeyInitiator> initiator;
  };

  const SharedKey& present_key() const { return keys_[refusals_ % keys_.size()]; }

  Crypto& crypto_;
  const std::vector<SharedKey> keys_;
  size_t refusals_ = 0;
  bool refused_ = false;
  std::vector<Made> made_;
};

// A welcome's Header::number: a cheap hash by which a client drops forged welcomes.
uint64_t AnswerFilter(const PresharedKey& key, const wire::KeyOffer& offer,
                      const wire::KeyAnswer& answer);

// The server's side: a hello's offer, which has passed the checks that cost next to nothing.
struct PlausibleOffer {
  static std::optional<PlausibleOffer> Of(wire::Packet hello, const wire::Parameters& parameters,
                                          Crypto& crypto);

  SharedKey key;
  std::span<const std::byte> prologue;
  wire::KeyOffer offer;
};

}  // namespace flit::internal
