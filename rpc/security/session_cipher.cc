#include "flit/rpc/security/session_cipher.h"

#include <utility>

#include "flit/rpc/security/noise.h"

namespace flit::internal::security {
namespace {

static_assert(Gcm::kTagBytes == wire::kTagBytes);

// A close or a reset has the number that a data packet would have had.
Gcm::Nonce NonceOf(const wire::Header& header) {
  return {static_cast<uint32_t>(header.type), header.number};
}

}  // namespace

SessionCipher::SessionCipher(std::shared_ptr<GcmCache> cache, SharedKey key, const Secret& sending,
                             const Secret& receiving)
    : cache_(std::move(cache)),
      key_(std::move(key)),
      sending_{cache_->NewSerial(), 0, sending},
      receiving_{cache_->NewSerial(), 0, receiving},
      previous_(receiving_) {}

SessionCipher::~SessionCipher() {
  for (const EpochKey* key : {&sending_, &receiving_, &previous_}) cache_->Forget(key->serial);
}

void SessionCipher::Seal(std::span<std::byte> packet, std::span<const std::byte> tail) {
  const auto header = wire::Load<wire::Header>(packet.data());
  while (header.number / kPacketsPerKey > sending_.epoch) [[unlikely]] {
    Replace(sending_, Following(sending_));
  }
  const std::span<std::byte> body = packet.subspan(wire::HeaderBytes(header.type));
  cache_->For(sending_.serial, sending_.secret)
      .Seal(NonceOf(header), packet.first(packet.size() - body.size()), body, tail, body.data());
}

bool SessionCipher::Open(std::span<std::byte> packet) {
  const auto header = wire::Load<wire::Header>(packet.data());
  const std::span<std::byte> body = packet.subspan(wire::HeaderBytes(header.type));
  const auto open = [&](Gcm& gcm) {
    return gcm.Open(NonceOf(header), packet.first(packet.size() - body.size()), body, body.data());
  };
  const uint64_t epoch = header.number / kPacketsPerKey;
  if (epoch == receiving_.epoch) [[likely]]
    return open(cache_->For(receiving_.serial, receiving_.secret));
  if (epoch == previous_.epoch) return open(cache_->For(previous_.serial, previous_.secret));
  if (epoch != receiving_.epoch + 1) return false;

  const EpochKey next = Following(receiving_);
  if (Gcm gcm(next.secret); !open(gcm)) return false;
  Replace(previous_, receiving_);
  receiving_ = next;
  return true;
}

SessionCipher::EpochKey SessionCipher::Following(const EpochKey& key) const {
  return {cache_->NewSerial(), key.epoch + 1, NextKey(key.secret)};
}

void SessionCipher::Replace(EpochKey& key, const EpochKey& replacement) {
  cache_->Forget(key.serial);
  key = replacement;
}

}  // namespace flit::internal::security
