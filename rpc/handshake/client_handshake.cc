#include "flit/rpc/handshake/client_handshake.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

constexpr Duration kFirstRetry = std::chrono::milliseconds(2);
constexpr uint64_t kCookiesInAHurry = 3;
constexpr int kTriesWithCookie = 6;
constexpr int kMostMovesNear = 2;
constexpr uint64_t kUnansweredBeforeDetour = 6;
constexpr Duration kDetoursAtEveryAttempt = std::chrono::seconds(10);
constexpr uint64_t kAttemptsPerLaterDetour = 64;
constexpr Duration kLongestRetry = std::chrono::milliseconds(400);
constexpr Duration kQuickRetry = std::chrono::milliseconds(50);
constexpr Duration kQuickRetriesFor = std::chrono::seconds(1);
constexpr Duration kWaitAfterRefusal = std::chrono::milliseconds(150);

absl::Status AuthenticationFailed(const std::string& cause) {
  return absl::UnauthenticatedError("authentication failed: " + cause);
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
    case wire::Refusal::kKeyRequired:
      return AuthenticationFailed(peer + " requires a key, and this client has none");
    case wire::Refusal::kWrongKey:
      return AuthenticationFailed(peer + " accepts none of this client's keys");
    case wire::Refusal::kNoKeys:
      return AuthenticationFailed(peer + " has no keys, and this client requires one");
    case wire::Refusal::kOnlyNear:
      return absl::FailedPreconditionError(peer + " takes sessions only over shared memory");
  }
  return absl::UnavailableError(absl::StrCat(peer, " refused the session, reason ", refusal.flags));
}

}  // namespace

ClientHandshake::ClientHandshake(HandshakeSetup& setup, Rails& rails, DropStats& drops,
                                 uint32_t own_index, std::optional<uint8_t> thread,
                                 const wire::Parameters& doubted)
    : setup_(setup),
      rails_(rails),
      drops_(drops),
      own_index_(own_index),
      nonce_(thread ? wire::WithThread(setup.secrets.Draw(), *thread) : setup.secrets.Draw()),
      doubted_token_(doubted.token),
      doubted_session_(doubted.session),
      key_offers_(setup.crypto ? std::make_unique<KeyOffers>(*setup.crypto) : nullptr) {}

absl::Status ClientHandshake::Attempt(std::span<const std::string> addresses, Instant now) {
  has_rails_ = addresses.size() > 1;
  if (attempts_ == 0) {
    first_sent_at_ = now;
  } else {
    waited_ += due_ - sent_at_;
  }
  // Jitter keeps the clients of a restarted server from all returning at once.
  const int rounds =
      tries_with_cookie_ > 0 ? attempts_ : attempts_ / std::max(targets_.CountCurrent(), 1);
  // A host that reports a closed port may be about to start the server.
  const Duration longest =
      met_closed_port_ && waited_ < kQuickRetriesFor ? kQuickRetry : kLongestRetry;
  const Duration retry = std::min(kFirstRetry * (1 << std::min(rounds, 16)), longest);
  attempts_ = std::min(attempts_ + 1, 10'000);
  sent_at_ = now;
  due_ = now + retry - Duration(setup_.secrets.Draw() % (retry.count() / 4));

  if (key_offers_ && !key_offers_->has_keys()) {
    return AuthenticationFailed("this client's keyring is empty");
  }
  if (key_offers_) key_offers_->BeginAttempt();

  // Resolve on every attempt, since a name may have moved to another host.
  if (absl::Status status = targets_.Resolve(addresses, target_); !status.ok()) return status;
  if (!ChooseTarget()) {
    // A look-up takes its next step only when asked, so back off more gently than for a Hello.
    attempts_ = 1;
    due_ = now + std::clamp(waited_ / 8, kFirstRetry, kLongestRetry);
    return absl::OkStatus();
  }
  const absl::Status status = SayHello(target_, cookie_);
  if (++unanswered_ <= kUnansweredBeforeDetour) return status;
  // A further socket slows every poll, so a session that nobody is using seldom asks for one.
  if (waited_ > kDetoursAtEveryAttempt && unanswered_ % kAttemptsPerLaterDetour != 0) return status;
  // The usual port's hello has gone first, so where both work, its cookie is the one that is used.
  if (const std::optional<size_t> detour = targets_.AddDetour(target_))
    SayHello(*detour, /*cookie=*/0).IgnoreError();
  return status;
}

bool ClientHandshake::ChooseTarget() {
  if (tries_with_cookie_ > 0) {
    --tries_with_cookie_;
    return true;
  }
  const std::optional<size_t> next = targets_.TakeTurn();
  // A cookie is valid for only one route.
  if (next && std::exchange(target_, *next) != *next) cookie_ = 0;
  return next.has_value();
}

absl::Status ClientHandshake::SayHello(size_t index, uint64_t cookie) {
  Targets::Target& target = targets_[index];
  target.was_tried = true;
  const wire::Header hello{.type = wire::PacketType::kHello,
                           .session = own_index_,
                           .token = nonce_ + index,
                           .number = cookie != 0 ? cookie : starts_over_};
  PacketWriter& writer = rails_.For(target.rail).writer;
  TxPacket* packet = writer.Open(target.route, hello);
  if (packet == nullptr) return absl::OkStatus();
  writer.AddFrame(*packet, wire::FrameType::kParameters, Offer());
  if (key_offers_ && cookie != 0) {
    const absl::StatusOr<wire::KeyOffer> offer = key_offers_->For(hello, Offer());
    if (!offer.ok()) return offer.status();
    writer.AddFrame(*packet, wire::FrameType::kKeyOffer, *offer);
  }
  return absl::OkStatus();
}

void ClientHandshake::Hurry() {
  attempts_ = 0;
  waited_ = {};
  due_ = {};
  refusal_ = absl::OkStatus();
  targets_.ForgetAnswers();
}

void ClientHandshake::StartOver() {
  ++starts_over_;
  cookie_ = cookies_ = 0;
  moves_near_ = 0;
  Hurry();
}

void ClientHandshake::OnCookie(wire::Packet packet) {
  const auto cookie = packet.header();
  // The first to answer gets its chance, so that a second server does not open a session in vain.
  if (tries_with_cookie_ > 0 && cookie.token - nonce_ != target_) return;
  target_ = cookie.token - nonce_;
  targets_[target_].has_bounced = false;
  tries_with_cookie_ = kTriesWithCookie;
  unanswered_ = 0;
  if (!IsNear(target_)) {
    if (MoveNear(packet)) return;
    if (rails_.first.near != nullptr && rails_.first.near->is_required()) {
      refusal_ = absl::FailedPreconditionError(
          absl::StrCat("shared memory is required, but ", why_not_near_));
      targets_[target_].has_refused = true;
      cookie_ = tries_with_cookie_ = 0;
      return;
    }
  }
  // Only a few cookies skip the back-off: two servers at one address could send them for ever.
  if (std::exchange(cookie_, cookie.number) != cookie.number && ++cookies_ <= kCookiesInAHurry)
    Hurry();
}

bool ClientHandshake::MoveNear(wire::Packet cookie) {
  NearPaths* const near = rails_.first.near;
  const std::optional<wire::Frame> offer = cookie.Find(wire::FrameType::kNearOffer);
  NearPaths::Outcome outcome;
  if (near == nullptr) {
    outcome.why_not = "this endpoint's transport has none";
  } else if (has_rails_) {
    outcome.why_not = "the session has rails";
  } else if (!offer) {
    outcome.why_not = "the server offers none: it has another transport, or is of release 0.1";
  } else if (moves_near_ >= kMostMovesNear && !near->is_required()) {
    outcome.why_not = "the server declined it, or did not answer there";
  } else {
    outcome = near->Accept(offer->fields<NearOffer>(), targets_[target_].route);
  }
  why_not_near_ = outcome.why_not;
  if (!outcome.route) return false;
  moved_near_from_ = target_;
  target_ = targets_.AddNear(*outcome.route, target_);
  cookie_ = 0;
  if (++moves_near_ <= kMostMovesNear) Hurry();
  return true;
}

void ClientHandshake::OnRefusal(const wire::Header& refusal, std::string_view address) {
  refusal_ = ExplainRefusal(refusal, address);
  targets_[refusal.token - nonce_].has_refused = true;
  if (IsNear(refusal.token - nonce_)) targets_[moved_near_from_].has_refused = true;
  unanswered_ = 0;
  if (key_offers_) return key_offers_->OnRefusal(refusal);
  if (refusal.token - nonce_ == target_) tries_with_cookie_ = 0;
}

void ClientHandshake::OnBounce(const wire::Header& hello, bool port_is_closed) {
  const size_t target = hello.token - nonce_;
  if (hello.number != (target == target_ && cookie_ != 0 ? cookie_ : starts_over_)) return;
  if (target == target_ && (!key_offers_ || IsNear(target))) tries_with_cookie_ = 0;
  targets_[target].has_bounced = true;
  met_closed_port_ |= port_is_closed;
}

bool ClientHandshake::IsRefused() const {
  if (refusal_.ok()) return false;
  if (!key_offers_) return targets_.AllHaveRefused() || waited_ >= kWaitAfterRefusal;
  return waited_ >= kWaitAfterRefusal &&
         (key_offers_->all_refused() || !absl::IsUnauthenticated(refusal_));
}

std::optional<ClientHandshake::Agreement> ClientHandshake::Accept(wire::Packet welcome) {
  Agreement agreement;
  const Targets::Target& target = targets_[welcome.header().token - nonce_];
  agreement.rail = target.rail;
  agreement.route = target.route;
  agreement.why_not_near = rails_.first.IsNear(target.route) ? nullptr : why_not_near_;
  wire::Parameters& agreed = agreement.parameters;
  if (key_offers_) {
    agreement.cipher = key_offers_->Finish(welcome, agreed);
    if (agreement.cipher == nullptr) {
      ++drops_.unauthenticated;
      return std::nullopt;
    }
  } else {
    agreed = welcome.FindParameters().value_or(wire::Parameters{});
  }
  const wire::Parameters offer = Offer();
  if (!wire::InRange(agreed) || agreed.window > offer.window ||
      agreed.max_message > offer.max_message || agreed.max_packet > offer.max_packet ||
      (agreed.features & ~offer.features) != 0) {
    ++drops_.malformed;
    return std::nullopt;
  }
  return agreement;
}

wire::Parameters ClientHandshake::Offer() const {
  wire::Parameters offer = setup_.own;
  offer.token = doubted_token_;
  offer.session = doubted_session_;
  return offer;
}

}  // namespace flit::internal
