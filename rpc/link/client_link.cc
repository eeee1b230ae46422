#include "flit/rpc/link/client_link.h"

#include <algorithm>
#include <cstddef>

namespace flit::internal {
namespace {

using Cargo = SentPacket::Cargo;

// The loss timer's floor allows for a server that is slow to answer. Where packets are really being
// lost, a needless ping costs less than the wait, so the floor is lowered for a while.
constexpr int kFloorDivisorAfterLoss = 20;
constexpr uint64_t kPacketsAfterLoss = 1024;

Duration HalfLease(uint64_t lease_us) {
  constexpr uint64_t kCenturyUs = uint64_t{100} * 365 * 86'400 * 1'000'000;
  return std::chrono::microseconds(std::clamp<uint64_t>(lease_us, 100'000, kCenturyUs) / 2);
}

uint8_t ClientSendOptions(const wire::Parameters& agreed, bool avoids_offload) {
  const uint8_t thread =
      (agreed.features & wire::kSharesPort) != 0 ? wire::ThreadOf(agreed.token) : 0;
  return SendOptions(agreed.features, avoids_offload) | thread << TxPacket::kMemberShift;
}

}  // namespace

ClientLink::ClientLink(Rail& rail, Terms terms, Instant now)
    : rail_(rail),
      route_(terms.route),
      header_{.common = {.type = wire::PacketType::kClientData,
                         .session = terms.agreed.session,
                         .token = terms.agreed.token},
              .client_session = terms.own_index},
      cipher_(std::move(terms.cipher)),
      longest_idleness_(std::min(HalfLease(terms.agreed.lease_us), rail.check_after_idle)),
      too_large_to_copy_(std::min(rail.writer.gather_threshold() - 1, terms.agreed.max_message) +
                         1),
      send_options_(ClientSendOptions(terms.agreed, /*avoids_offload=*/false)),
      controls_congestion_(rail.controls_congestion && !is_near()),
      log_(terms.session_rail),
      server_heard_at_(terms.lease_began),
      timer_(rail_.properties.min_loss_timeout, terms.first_rtt),
      path_(terms.agreed.max_packet, rail_.tag_bytes),
      agreed_(terms.agreed),
      throttle_(rail_, terms.first_rtt, now),
      half_lease_(HalfLease(terms.agreed.lease_us)),
      session_rail_(terms.session_rail),
      first_rtt_(terms.first_rtt) {
  if (is_near()) credits_.LimitTo(NearPaths::kWindow);
  timer_.OnAnswer(now, /*to_data=*/true);
  UpdatePatience();
}

std::unique_ptr<ClientLink> ClientLink::MakeSpare(Rail& rail, uint32_t session_rail,
                                                  const Route& route, Instant now) const {
  auto spare = std::make_unique<ClientLink>(rail,
                                            Terms{header_.client_session, session_rail, route,
                                                  agreed_, cipher_, server_heard_at_, first_rtt_},
                                            now);
  spare->SetSpare(true);
  return spare;
}

void ClientLink::SetSpare(bool spare) {
  SetFlags(wire::kSpareRail | wire::kWantsCredit, spare ? wire::kSpareRail : 0);
  ping_due_ = true;
}

void ClientLink::UpdatePatience() {
  SetFlags(wire::kPatienceBits, wire::EncodePatience(std::max(rail_.rate_parameters.thresholds.low,
                                                              2 * throttle_.control().base_rtt())));
}

void ClientLink::OnLoss(uint32_t data_losses, Instant now) {
  path_.OnLoss(now);
  if (data_losses != 0) throttle_.control().OnLoss(data_losses);
  lossy_until_ = log_.latest() + kPacketsAfterLoss;
  timer_.SetFloor(rail_.properties.min_loss_timeout / kFloorDivisorAfterLoss);
  UpdatePatience();
}

bool ClientLink::OnBounce(uint64_t number, Instant now) {
  if (number <= acked_ || number > log_.latest()) return false;
  if (!has_bounced()) timer_.Restart(now);
  bounced_ = std::max(bounced_, number);
  return true;
}

// The losses so far were of packets that the path cannot carry, and say nothing of congestion.
void ClientLink::OnPathChanged(Instant now) {
  SetFlags(wire::kNoOffload, path_.drops_runs() ? wire::kNoOffload : 0);
  send_options_ = ClientSendOptions(agreed_, path_.drops_runs());
  ForgetCongestion(now);
}

void ClientLink::ForgetCongestion(Instant now) {
  credits_.ForgetPath();
  std::destroy_at(&throttle_);
  std::construct_at(&throttle_, rail_, rtt_.has_sample() ? rtt_.latest() : first_rtt_, now);
}

TxPacket* ClientLink::Open(Cargo cargo) {
  if (!rail_.shortcuts.batched_timestamps) [[unlikely]]
    now_ = rail_.clock.Now();
  draft_ = OpenAt(now_, cargo, reply_grant());
  blocked_ |= draft_ == nullptr;
  frames_left_ = calls_per_packet() - 1;
  return draft_;
}

void ClientLink::WantLargerPackets() {
  if (!path_.searching_begun()) path_.BeginSearch(rail_.transport.FirstHopLimit(route_));
}

void ClientLink::DropGrantIfStale(Instant now) {
  if (now - server_heard_at_ > kGrantLifetime + 4 * rtt_.smoothed() && !wants_credit())
    credits_.OnGrant(0);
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
  header_.common.flags ^= wire::kWantsCredit;
  if (draft_ != nullptr)
    wire::Store(draft_->buffer.data + offsetof(wire::Header, flags), header_.common.flags);
}

uint32_t ClientLink::PullWindow() {
  rail_.credits.Update(pull_claim_, /*waiting=*/true, now_);
  return credits_.Proven(rail_.credits.Share(pull_claim_));
}

void ClientLink::SendPathProbeIfDue() {
  const uint32_t size = path_.ProbeDue(now_);
  if (size == 0) return;
  const bool in_run = path_.probes_in_run();
  if (TxPacket* companion = in_run ? Open(Cargo::kPing) : nullptr)
    rail_.writer.AddPathProbe(*companion, size - rail_.tag_bytes, in_run);
  TxPacket* packet = Open(Cargo::kPathProbe);
  if (packet == nullptr) return;
  rail_.writer.AddPathProbe(*packet, size - rail_.tag_bytes, in_run);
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

void ClientLink::SendClose(uint8_t flags) {
  rail_.writer.Open(route_,
                    wire::Header{.type = wire::PacketType::kClientClose,
                                 .flags = flags,
                                 .session = agreed_.session,
                                 .token = agreed_.token,
                                 .number = log_.latest() + 1},
                    cipher_);
}

}  // namespace flit::internal
