#include "flit/rpc/link/client_link.h"

#include <algorithm>
#include <cstddef>

namespace flit::internal {
namespace {

using Cargo = SentPacket::Cargo;

// After this many packets, a session is busy enough to be worth a search for a larger MTU.
constexpr uint64_t kPacketsBeforePathSearch = 32;
// However many calls are in flight, a reply this small takes one round trip.
constexpr size_t kSmallestReplyGrant = 512;
// A grant reflects the server's load of the moment, so an idle session does not keep it.
constexpr Duration kGrantLifetime = std::chrono::milliseconds(2);
// An RTT sample is ignored if either host held the packet this long, since it predicts nothing.
constexpr Duration kPause = std::chrono::milliseconds(5);

Duration HalfLease(uint64_t lease_us) {
  constexpr uint64_t kCenturyUs = uint64_t{100} * 365 * 86'400 * 1'000'000;
  return std::chrono::microseconds(std::clamp<uint64_t>(lease_us, 100'000, kCenturyUs) / 2);
}

}  // namespace

ClientLink::ClientLink(Rail& rail, Terms terms, Instant now)
    : rail_(rail),
      route_(terms.route),
      agreed_(terms.agreed),
      cipher_(std::move(terms.cipher)),
      own_index_(terms.own_index),
      session_rail_(terms.session_rail),
      first_rtt_(terms.first_rtt),
      half_lease_(HalfLease(agreed_.lease_us)),
      log_(session_rail_),
      server_heard_at_(terms.lease_began),
      timer_(rail_.properties.min_loss_timeout),
      path_(agreed_.max_packet, rail_.tag_bytes),
      throttle_(rail_, first_rtt_, now) {
  timer_.OnAnswer(now, /*to_data=*/true);
}

std::unique_ptr<ClientLink> ClientLink::MakeSpare(Rail& rail, uint32_t session_rail,
                                                  const Route& route, Instant now) const {
  auto spare = std::make_unique<ClientLink>(
      rail, Terms{own_index_, session_rail, route, agreed_, cipher_, server_heard_at_, first_rtt_},
      now);
  spare->SetSpare(true);
  return spare;
}

void ClientLink::SetSpare(bool spare) {
  flags_ = spare ? wire::kSpareRail : 0;
  ping_due_ = true;
}

void ClientLink::ForgetCongestion(Instant now) {
  credits_.ForgetPath();
  std::destroy_at(&throttle_);
  std::construct_at(&throttle_, rail_, rtt_.has_sample() ? rtt_.latest() : first_rtt_, now);
}

TxPacket* ClientLink::Open(Cargo cargo) {
  const wire::ClientHeader header{.common = {.type = wire::PacketType::kClientData,
                                             .flags = flags_,
                                             .session = agreed_.session,
                                             .token = agreed_.token,
                                             .number = log_.latest() + 1},
                                  .client_session = own_index_,
                                  .max_packet = static_cast<uint16_t>(path_.size()),
                                  .reply_grant = ReplyGrant()};
  draft_ = rail_.writer.Open(route_, header, cipher_);
  if (draft_ == nullptr) [[unlikely]] {
    blocked_ = true;
    return nullptr;
  }
  const Shortcuts& shortcuts = rail_.shortcuts;
  frames_left_ = shortcuts.packet_sharing ? rail_.properties.flush_frames - 1 : 0;
  if (!shortcuts.batched_timestamps) [[unlikely]]
    now_ = rail_.clock.Now();
  if (cargo != Cargo::kPing) timer_.OnDataSent(now_, !log_.empty());
  if (log_.empty() && now_ - server_heard_at_ > kGrantLifetime + 4 * rtt_.smoothed() &&
      (flags_ & wire::kWantsCredit) == 0) [[unlikely]] {
    credits_.OnGrant(0);
  }
  log_.Add(now_).cargo = cargo;
  if (wire::SequenceOf(header.common.number) == kPacketsBeforePathSearch) [[unlikely]]
    WantLargerPackets();
  return draft_;
}

// Every call in flight may be answered at the same moment, so they divide the receive budget.
uint16_t ClientLink::ReplyGrant() const {
  const uint32_t calls =
      unfinished_calls_ > calls_held_back_ ? unfinished_calls_ - calls_held_back_ : 1;
  return std::clamp<size_t>(rail_.credits.total() / calls, kSmallestReplyGrant, UINT16_MAX);
}

void ClientLink::RecordCargo(Cargo cargo, wire::CallRef call, uint32_t part, Range range) {
  SentPacket& packet = log_.back();
  packet.cargo = cargo;
  packet.call = call;
  packet.range = range;
  packet.part = part;
  cargo == Cargo::kPull ? credits_.SpendOnPull(range.size())
                        : credits_.SpendOnPiece(packet.cargo_credit());
  if (cargo == Cargo::kPiece || cargo == Cargo::kPull) CountBytes(range.size());
  frames_left_ = 0;
}

void ClientLink::ToggleWantsCredit() {
  flags_ ^= wire::kWantsCredit;
  if (draft_ != nullptr) draft_->buffer.data[offsetof(wire::Header, flags)] = std::byte{flags_};
}

uint32_t ClientLink::PullWindow() {
  rail_.credits.Update(pull_claim_, /*waiting=*/true, now_);
  return credits_.Proven(rail_.credits.Share(pull_claim_));
}

void ClientLink::SendPathProbeIfDue() {
  const uint32_t size = path_.ProbeDue(now_);
  TxPacket* packet = size == 0 ? nullptr : Open(Cargo::kPathProbe);
  if (packet == nullptr) return;
  rail_.writer.AddPathProbe(*packet, size - rail_.tag_bytes);
  // A probe loads the path, so it spends credit. That matters when many senders start at once.
  RecordCargo(Cargo::kPathProbe, {}, 0, {0, size});
  path_.OnProbeSent();
  // The ping's acknowledgement shows at once whether the probe was lost.
  ping_due_ = true;
}

void ClientLink::SendPathProbeAndPing() {
  SendPathProbeIfDue();
  TxPacket* ping = ping_due_ ? Open(Cargo::kPing) : nullptr;
  if (ping == nullptr) return;
  ping_due_ = false;
  if (const std::optional<uint64_t> proof = std::exchange(challenge_, std::nullopt)) {
    rail_.writer.AddFrame(*ping, wire::FrameType::kProof, *proof);
  }
}

void ClientLink::SendClose() {
  rail_.writer.Open(route_,
                    wire::Header{.type = wire::PacketType::kClientClose,
                                 .session = agreed_.session,
                                 .token = agreed_.token,
                                 .number = log_.latest() + 1},
                    cipher_);
}

void ClientLink::WantLargerPackets() {
  if (!path_.searching_begun()) path_.BeginSearch(rail_.transport.FirstHopLimit(route_));
}

void ClientLink::Measure(const wire::ServerHeader& header, const BurstTime& time) {
  const Instant sent_at = server_heard_at_;
  const Duration hold(wire::FromCompact(header.hold));
  const Duration unread = time.now - std::max(time.earliest, sent_at);
  const Duration rtt = time.now - sent_at;
  if (hold < kPause && unread < kPause) [[likely]]
    rtt_.AddSample(rtt);
  if (!rail_.controls_congestion) [[unlikely]]
    return;
  const Duration delay = std::max(rtt - hold - unread, Duration::zero());
  throttle_.control().OnSample({sent_at, delay, rtt, path_.size()}, time.now);
}

}  // namespace flit::internal
