#include "flit/rpc/security/noise.h"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace flit::internal::security {
namespace {

constexpr std::string_view kProtocol = "Noise_NNpsk0_25519_AESGCM_SHA256";
static_assert(kProtocol.size() == sizeof(Block32), "so it is the first hash, as it is");

}  // namespace

Noise::Noise(const Secret& psk, Bytes prologue) {
  std::memcpy(hash_.data(), kProtocol.data(), hash_.size());
  std::ranges::copy(hash_, chain_.begin());
  MixHash(prologue);
  Secret for_hash;
  Hkdf(chain_, psk, {&chain_, &for_hash, &key_});
  MixHash(for_hash);
}

void Noise::WriteFirst(const Secret& ephemeral, Bytes payload, std::byte* message) {
  MixEphemeral(own_.emplace(ephemeral).public_key());
  Write(payload, message);
}

bool Noise::ReadFirst(Bytes message, std::byte* payload) {
  return ReadEphemeral(message) && ReadPayload(message, payload);
}

bool Noise::BeginSecond(const Secret& ephemeral) {
  MixEphemeral(own_.emplace(ephemeral).public_key());
  return MixAgreement();
}

void Noise::WriteSecond(Bytes payload, std::byte* message) { Write(payload, message); }

bool Noise::ReadSecond(Bytes message, std::byte* payload) {
  return ReadEphemeral(message) && MixAgreement() && ReadPayload(message, payload);
}

Noise::Keys Noise::Split() const {
  Keys keys;
  Hkdf(chain_, {}, {&keys.from_initiator, &keys.from_responder});
  return keys;
}

void Noise::MixEphemeral(const Block32& public_key) {
  MixHash(public_key);
  MixKey(public_key);
}

bool Noise::MixAgreement() {
  const std::optional<Secret> shared = own_->Agree(peer_);
  if (shared) MixKey(*shared);
  return shared.has_value();
}

void Noise::Write(Bytes payload, std::byte* message) {
  std::byte* const sealed = std::ranges::copy(own_->public_key(), message).out;
  Gcm(key_).Seal({}, hash_, payload, {}, sealed);
  MixHash({sealed, payload.size() + Gcm::kTagBytes});
}

bool Noise::ReadEphemeral(Bytes message) {
  if (message.size() < kOverhead) return false;
  std::ranges::copy(message.first(peer_.size()), peer_.begin());
  MixEphemeral(peer_);
  return true;
}

bool Noise::ReadPayload(Bytes message, std::byte* payload) {
  const Bytes sealed = message.subspan(peer_.size());
  if (!Gcm(key_).Open({}, hash_, sealed, payload)) return false;
  MixHash(sealed);
  return true;
}

Secret NextKey(const Secret& key, uint32_t branch) {
  std::array<std::byte, sizeof(Secret) + Gcm::kTagBytes> sealed;
  Secret next;
  Gcm(key).Seal({0, UINT64_MAX - branch}, {}, next, {}, sealed.data());
  std::copy_n(sealed.begin(), next.size(), next.begin());
  Wipe(sealed.data(), sealed.size());
  return next;
}

absl::Status CheckAlgorithms() {
  const FailureTrap trap;
  Noise initiator({}, {});
  Noise responder({}, {});
  std::array<std::byte, Noise::kOverhead> message{};
  initiator.WriteFirst(DrawSecret(), {}, message.data());
  if (trap.status().ok() && responder.ReadFirst(message, nullptr) &&
      responder.BeginSecond(DrawSecret())) {
    NextKey(responder.Split().from_responder);
    return trap.status();
  }
  return trap.status().ok() ? absl::FailedPreconditionError("OpenSSL failed a trial handshake")
                            : trap.status();
}

}  // namespace flit::internal::security
