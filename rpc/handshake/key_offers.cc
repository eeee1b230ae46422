#include "flit/rpc/handshake/key_offers.h"

#include <bit>

#include "flit/rpc/handshake/siphash.h"

namespace flit::internal {
namespace {

constexpr size_t kMostOffersKept = KeyOffers::kMostKeysTried + 4;

template <typename Covered>
uint64_t HashOf(const PresharedKey& key, const Covered& covered) {
  using Words = std::array<uint64_t, sizeof(Covered) / sizeof(uint64_t)>;
  return SipHash(key.filter_key, std::bit_cast<Words>(covered));
}

// A cheap hash that spares a server a handshake with a stranger. Noise does the authenticating.
uint64_t Filter(const PresharedKey& key, const wire::Header& hello,
                const wire::Parameters& parameters, const wire::KeyOffer& offer) {
  struct Covered {
    wire::Header hello;
    wire::Parameters parameters;
    decltype(offer.message) message;
  };
  return HashOf(key, Covered{hello, parameters, offer.message});
}

}  // namespace

uint64_t AnswerFilter(const PresharedKey& key, const wire::KeyOffer& offer,
                      const wire::KeyAnswer& answer) {
  struct Covered {
    uint64_t offer_filter;
    wire::KeyAnswer answer;
  };
  return HashOf(key, Covered{offer.filter, answer});
}

void KeyOffers::OnRefusal(const wire::Header& refusal) {
  const auto reason = static_cast<wire::Refusal>(refusal.flags);
  // A late refusal of one key says nothing of the next.
  refused_ |=
      reason == wire::Refusal::kNoKeys ||
      (reason == wire::Refusal::kWrongKey && has_keys() && refusal.number == present_key()->id);
}

absl::StatusOr<wire::KeyOffer> KeyOffers::For(const wire::Header& hello,
                                              const wire::Parameters& parameters) {
  const SharedKey& key = present_key();
  for (const Made& made : made_) {
    if (made.cookie == hello.number && made.offer.key_id == key->id) return made.offer;
  }

  std::array<std::byte, sizeof(hello) + wire::kFrameOverhead<wire::Parameters>> prologue;
  wire::Store(prologue.data(), hello);
  wire::Store(&prologue[sizeof(hello)],
              wire::FrameHeader{wire::FrameType::kParameters, 0, sizeof(parameters)});
  wire::Store(&prologue[sizeof(hello) + sizeof(wire::FrameHeader)], parameters);

  Made made{.cookie = hello.number, .key = key.get(), .offer = {.key_id = key->id}};
  auto initiator = crypto_.Initiate(key, prologue, made.offer);
  if (!initiator.ok()) return initiator.status();
  made.initiator = *std::move(initiator);
  made.offer.filter = Filter(*key, hello, parameters, made.offer);
  if (made_.size() == kMostOffersKept) made_.erase(made_.begin());
  return made_.emplace_back(std::move(made)).offer;
}

SharedCipher KeyOffers::Finish(wire::Packet welcome, wire::Parameters& agreed) {
  const std::optional<wire::Frame> answer = welcome.Find(wire::FrameType::kKeyAnswer);
  if (!answer) return nullptr;
  for (const Made& made : made_) {
    const uint64_t filter = AnswerFilter(*made.key, made.offer, answer->fields<wire::KeyAnswer>());
    if (filter == welcome.header().number && !made.key->removed) {
      return made.initiator->Finish(answer->body, agreed);
    }
  }
  return nullptr;
}

std::optional<PlausibleOffer> PlausibleOffer::Of(wire::Packet hello,
                                                 const wire::Parameters& parameters,
                                                 Crypto& crypto) {
  const std::optional<wire::Frame> frame = hello.Find(wire::FrameType::kKeyOffer);
  // Noise would not authenticate this frame's flags, or parameters after it, so allow neither.
  if (!frame || frame->flags != 0 || (*hello.begin()).type != wire::FrameType::kParameters)
    return std::nullopt;
  const auto offer = frame->fields<wire::KeyOffer>();
  SharedKey key = crypto.FindKey(offer.key_id);
  if (key == nullptr || offer.filter != Filter(*key, hello.header(), parameters, offer)) {
    return std::nullopt;
  }
  return PlausibleOffer{std::move(key), hello.BytesBefore(*frame), offer};
}

}  // namespace flit::internal
