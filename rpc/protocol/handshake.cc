#include "flit/rpc/protocol/handshake.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

constexpr Duration kFirstRetry = std::chrono::milliseconds(2);
constexpr uint64_t kCookiesInAHurry = 3;
constexpr Duration kLongestRetry = std::chrono::milliseconds(400);

}  // namespace

absl::Status Handshake::Attempt(std::string_view address, Instant now) {
  if (attempts_ == 0) {
    first_sent_at_ = now;
  } else {
    waited_ += due_ - sent_at_;
  }
  // Jitter keeps the clients of a restarted server from all returning at once.
  const Duration retry = std::min(kFirstRetry * (1 << std::min(attempts_, 16)), kLongestRetry);
  attempts_ = std::min(attempts_ + 1, 100);
  sent_at_ = now;
  due_ = now + retry - Duration(endpoint_.secrets.Draw() % (retry.count() / 4));

  // Every time, since the name may have come to mean another host.
  absl::StatusOr<std::optional<Route>> route = endpoint_.transport.Resolve(address);
  if (!route.ok()) return route.status();
  if (route->has_value()) route_ = **route;
  if (!route_) return absl::OkStatus();

  const wire::Header hello{
      .type = wire::PacketType::kHello, .session = own_index_, .token = nonce_, .number = cookie_};
  if (TxPacket* packet = endpoint_.writer.Open(*route_, hello)) {
    endpoint_.writer.AddFrame(*packet, wire::FrameType::kParameters, Offer());
  }
  return absl::OkStatus();
}

void Handshake::Hurry() {
  attempts_ = 0;
  waited_ = {};
  due_ = {};
}

void Handshake::OnCookie(uint64_t cookie) {
  // Two servers behind one address would otherwise trade cookies with us for ever, at full speed.
  if (std::exchange(cookie_, cookie) != cookie && ++cookies_ <= kCookiesInAHurry) Hurry();
}

std::optional<wire::Parameters> Handshake::Accept(const wire::Packet& welcome) const {
  const wire::Parameters offer = Offer();
  const std::optional<wire::Parameters> agreed = welcome.FindParameters();
  if (!agreed || agreed->window > offer.window || agreed->max_message > offer.max_message ||
      agreed->max_packet > offer.max_packet || (agreed->features & ~offer.features) != 0) {
    return std::nullopt;
  }
  return agreed;
}

wire::Parameters Handshake::Offer() const {
  const Limits& limits = endpoint_.options.limits;
  return {.window = limits.window,
          .max_message = static_cast<uint32_t>(limits.max_message_bytes),
          .max_packet = endpoint_.max_packet};
}

absl::Status ExplainRefusal(const wire::Header& refusal, std::string_view address) {
  const std::string peer(address);
  switch (static_cast<wire::Refusal>(refusal.flags)) {
    case wire::Refusal::kOtherVersion:
      return absl::FailedPreconditionError(absl::StrCat(peer, " speaks protocol version ",
                                                        refusal.version, ", not ", wire::kVersion));
    case wire::Refusal::kNotListening:
      return absl::UnavailableError(peer + " is an endpoint that accepts no sessions");
    case wire::Refusal::kFull:
      return absl::ResourceExhaustedError(peer + " is at its max_sessions");
    case wire::Refusal::kShuttingDown:
      return absl::UnavailableError(peer + " is shutting down");
  }
  return absl::UnavailableError(absl::StrCat(peer, " refused the session, reason ", refusal.flags));
}

}  // namespace flit::internal
