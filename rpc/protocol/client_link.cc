#include "flit/rpc/protocol/client_link.h"

#include <algorithm>
#include <cstddef>

namespace flit::internal {
namespace {

using Cargo = SentPacket::Cargo;

// By now a session is busy enough to be worth a search for larger packets.
constexpr uint64_t kPacketsBeforePathSearch = 32;
// However many calls are in flight, a reply this small takes one round trip.
constexpr size_t kSmallestReplyGrant = 512;
// A grant reflects the server's load of the moment, so an idle session does not keep it.
constexpr Duration kGrantLifetime = std::chrono::milliseconds(2);
// A sample in which either host sat on the packet for this long says nothing of the next one.
constexpr Duration kPause = std::chrono::milliseconds(5);

Duration HalfLease(uint64_t lease_us) {
  constexpr uint64_t kCenturyUs = uint64_t{100} * 365 * 86'400 * 1'000'000;
  return std::chrono::microseconds(std::clamp<uint64_t>(lease_us, 100'000, kCenturyUs) / 2);
}

}  // namespace

ClientLink::ClientLink(ClientContext& client, uint32_t own_index, const Route& route,
                       const wire::Parameters& agreed, SharedCipher cipher, Instant lease_began,
                       Instant now)
    : client_(client),
      endpoint_(client.endpoint),
      route_(route),
      agreed_(agreed),
      cipher_(std::move(cipher)),
      own_index_(own_index),
      half_lease_(HalfLease(agreed.lease_us)),
      server_heard_at_(lease_began),
      timer_(endpoint_.properties.min_loss_timeout),
      path_(agreed.max_packet, endpoint_.tag_bytes),
      // The handshake's RTT was measured before this session had put anything into a queue.
      throttle_(endpoint_, now - lease_began, now) {
  timer_.OnAnswer(now, /*to_data=*/true);
}

TxPacket* ClientLink::Open(Cargo cargo) {
  const wire::ClientHeader header{
      .common = {.type = wire::PacketType::kClientData,
                 .flags = wants_credit_ ? wire::kWantsCredit : uint8_t{0},
                 .session = agreed_.session,
                 .token = agreed_.token,
                 .number = log_.latest() + 1},
      .client_session = own_index_,
      .max_packet = static_cast<uint16_t>(path_.size()),
      .reply_grant = ReplyGrant()};
  draft_ = endpoint_.writer.Open(route_, header, cipher_);
  if (draft_ == nullptr) [[unlikely]] {
    blocked_ = true;
    return nullptr;
  }
  const Shortcuts& shortcuts = endpoint_.options.shortcuts;
  frames_left_ = shortcuts.packet_sharing ? endpoint_.properties.flush_frames - 1 : 0;
  if (!shortcuts.batched_timestamps) [[unlikely]]
    now_ = endpoint_.transport.Now();
  if (cargo != Cargo::kPing) timer_.OnDataSent(now_, !log_.empty());
  if (log_.empty() && now_ - server_heard_at_ > kGrantLifetime + 4 * rtt_.smoothed() &&
      !wants_credit_) [[unlikely]] {
    credits_.OnGrant(0);
  }
  log_.Add(now_);
  log_.back().cargo = cargo;
  if (header.common.number == kPacketsBeforePathSearch) [[unlikely]]
    WantLargerPackets();
  return draft_;
}

// Every call in flight may be answered at the same moment, so they divide the receive budget.
uint16_t ClientLink::ReplyGrant() const {
  const auto calls = static_cast<uint32_t>(std::max<size_t>(client_.calls.size(), 1));
  return std::clamp<size_t>(endpoint_.credits.total() / calls, kSmallestReplyGrant, UINT16_MAX);
}

void ClientLink::RecordCargo(Cargo cargo, wire::CallRef call, Range range) {
  SentPacket& packet = log_.back();
  packet.cargo = cargo;
  packet.call = call;
  packet.range = range;
  cargo == Cargo::kPull ? credits_.SpendOnPull(range.size()) : credits_.SpendOnPiece(range.size());
  frames_left_ = 0;
}

void ClientLink::SetWantsCredit(bool wants) {
  if (wants == wants_credit_) return;
  wants_credit_ = wants;
  if (draft_ == nullptr) return;
  draft_->buffer.data[offsetof(wire::Header, flags)] =
      std::byte{wants ? wire::kWantsCredit : uint8_t{0}};
}

uint32_t ClientLink::PullWindow() {
  endpoint_.credits.Update(pull_claim_, /*waiting=*/true, now_);
  return credits_.Proven(endpoint_.credits.Share(pull_claim_));
}

void ClientLink::SendPathProbeIfDue() {
  const uint32_t size = path_.ProbeDue(now_);
  TxPacket* packet = size == 0 ? nullptr : Open(Cargo::kPathProbe);
  if (packet == nullptr) return;
  endpoint_.writer.AddPathProbe(*packet, size - endpoint_.tag_bytes);
  // It loads the path as a piece does, which matters when a thousand senders start at once.
  RecordCargo(Cargo::kPathProbe, {}, {0, size});
  path_.OnProbeSent();
  // Its acknowledgement shows at once whether the probe was lost.
  ping_due_ = true;
}

void ClientLink::SendProbes() {
  SendPathProbeIfDue();
  if (ping_due_ && Open(Cargo::kPing) != nullptr) ping_due_ = false;
}

void ClientLink::SendClose() {
  endpoint_.writer.Open(route_,
                        wire::Header{.type = wire::PacketType::kClientClose,
                                     .session = agreed_.session,
                                     .token = agreed_.token,
                                     .number = log_.latest() + 1},
                        cipher_);
}

void ClientLink::WantLargerPackets() {
  if (!path_.searching_begun()) path_.BeginSearch(endpoint_.transport.FirstHopLimit(route_));
}

void ClientLink::Measure(const wire::ServerHeader& header, const BurstTime& time) {
  const Instant sent_at = server_heard_at_;
  const Duration hold(wire::FromCompact(header.hold));
  const Duration unread = time.now - std::max(time.earliest, sent_at);
  const Duration rtt = time.now - sent_at;
  if (hold < kPause && unread < kPause) [[likely]]
    rtt_.AddSample(rtt);
  if (!endpoint_.options.congestion.enabled) [[unlikely]]
    return;
  const Duration delay = std::max(rtt - hold - unread, Duration::zero());
  throttle_.control().OnSample({sent_at, delay, rtt, path_.size()}, time.now);
}

}  // namespace flit::internal
