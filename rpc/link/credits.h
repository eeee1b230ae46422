// Flow control: how many bytes a client link may have unacknowledged. Whole calls, request pieces
// and pulled bytes are counted separately, so that none waits behind another.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/rpc/link/loss_recovery.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

class Credits {
 public:
  // Lack of credit never makes a piece smaller than this, or headers would waste the link.
  static constexpr uint32_t kSmallestPiece = 4096;
  static constexpr uint32_t kLargestGrant = 64 << 20;

  void OnGrant(uint32_t grant) { grant_ = grant; }

  // A grant says what the receiver can take, not the path. So a new session's windows start small,
  // and grow by what is delivered, doubling in each round trip.
  void OnDelivered(uint32_t bytes) { proven_ = std::min(proven_ + bytes, most_); }
  void LimitTo(uint32_t most) { most_ = most; }
  void ForgetPath() { proven_ = kUnproven; }
  uint32_t Proven(uint32_t window) const { return std::min(window, proven_); }

  uint32_t call_window() const { return Proven(std::max(grant_, wire::kAllowance)); }
  uint32_t LeftForCalls() const { return call_window() - std::min(calls_, call_window()); }
  bool has_grant() const { return grant_ != 0; }
  uint32_t piece_window() const { return grant_ == 0 ? wire::kAllowance : Proven(grant_); }

  // One packet may always be in flight, whatever its size.
  bool AllowsCall(uint32_t bytes) const { return Fits(calls_, bytes, call_window()); }
  bool AllowsPiece(uint32_t bytes) const { return Fits(pieces_, bytes, piece_window()); }
  bool AllowsPull(uint32_t bytes, uint32_t window) const { return Fits(pulls_, bytes, window); }

  void SpendOnCall(uint32_t bytes) { calls_ += bytes; }
  void SpendOnPiece(uint32_t bytes) { pieces_ += bytes; }
  void SpendOnPull(uint32_t bytes) { pulls_ += bytes; }

  // Credit comes back when its packet is acknowledged or lost, however long the handler takes.
  void Return(const SentPacket& packet) {
    ReturnCalls(packet.call_bytes);
    (packet.cargo == SentPacket::Cargo::kPull ? pulls_ : pieces_) -= packet.cargo_credit();
  }

  void ReturnCalls(uint32_t bytes) { calls_ -= bytes; }

  uint32_t spent_on_calls() const { return calls_; }
  bool pulling() const { return pulls_ != 0; }
  uint32_t in_flight() const { return calls_ + pieces_ + pulls_; }

 private:
  static constexpr uint32_t kUnproven = 2 * wire::kAllowance;

  static bool Fits(uint32_t used, uint32_t bytes, uint32_t window) {
    return used == 0 || used + bytes <= window;
  }

  uint32_t grant_ = 0;
  uint32_t proven_ = kUnproven;
  uint32_t most_ = kLargestGrant;
  uint32_t calls_ = 0;
  uint32_t pieces_ = 0;
  uint32_t pulls_ = 0;
};

}  // namespace flit::internal
