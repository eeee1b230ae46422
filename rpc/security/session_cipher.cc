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
      first_rail_(KeysFrom(sending, receiving)),
      key_(std::move(key)),
      first_sending_(sending),
      first_receiving_(receiving) {}

SessionCipher::~SessionCipher() {
  for (uint32_t rail = 0; rail <= further_rails_.size(); ++rail) {
    const auto& [sending, receiving, previous] = KeysOf(rail);
    for (const EpochKey* key : {&sending, &receiving, &previous}) cache_->Forget(key->ticket);
  }
}

SessionCipher::RailKeys SessionCipher::KeysFrom(const Secret& sending,
                                                const Secret& receiving) const {
  const EpochKey first = {cache_->NewTicket(), 0, receiving};
  return {{cache_->NewTicket(), 0, sending}, first, first};
}

SessionCipher::RailKeys& SessionCipher::KeysOfFurther(uint32_t rail) {
  for (uint32_t next = further_rails_.size() + 1; next <= rail; ++next) {
    further_rails_.push_back(
        KeysFrom(NextKey(first_sending_, next), NextKey(first_receiving_, next)));
  }
  return further_rails_[rail - 1];
}

void SessionCipher::Prefetch() const {
  cache_->Prefetch(first_rail_.sending.ticket);
  cache_->Prefetch(first_rail_.receiving.ticket);
}

void SessionCipher::Seal(std::span<std::byte> packet, std::span<const std::byte> tail) {
  const auto header = wire::Load<wire::Header>(packet.data());
  EpochKey& sending = KeysOf(wire::RailOf(header.number)).sending;
  while (wire::SequenceOf(header.number) / kPacketsPerKey > sending.epoch) [[unlikely]] {
    Replace(sending, Following(sending));
  }
  const std::span<std::byte> body = packet.subspan(wire::HeaderBytes(header.type));
  cache_->For(sending.ticket, sending.secret)
      .Seal(NonceOf(header), packet.first(packet.size() - body.size()), body, tail, body.data());
}

bool SessionCipher::Open(std::span<std::byte> packet) {
  const auto header = wire::Load<wire::Header>(packet.data());
  const std::span<std::byte> body = packet.subspan(wire::HeaderBytes(header.type));
  const auto open = [&](AnyGcm& gcm) {
    return gcm.Open(NonceOf(header), packet.first(packet.size() - body.size()), body, body.data());
  };
  if (wire::RailOf(header.number) >= wire::kRails) return false;
  RailKeys& keys = KeysOf(wire::RailOf(header.number));
  const uint64_t epoch = wire::SequenceOf(header.number) / kPacketsPerKey;
  if (epoch == keys.receiving.epoch) [[likely]]
    return open(cache_->For(keys.receiving.ticket, keys.receiving.secret));
  if (epoch == keys.previous.epoch)
    return open(cache_->For(keys.previous.ticket, keys.previous.secret));
  if (epoch != keys.receiving.epoch + 1) return false;

  const EpochKey next = Following(keys.receiving);
  if (Gcm gcm(next.secret); !open(gcm)) return false;
  Replace(keys.previous, keys.receiving);
  keys.receiving = next;
  return true;
}

SessionCipher::EpochKey SessionCipher::Following(const EpochKey& key) const {
  return {cache_->NewTicket(), key.epoch + 1, NextKey(key.secret)};
}

void SessionCipher::Replace(EpochKey& key, const EpochKey& replacement) {
  cache_->Forget(key.ticket);
  key = replacement;
}

}  // namespace flit::internal::security
