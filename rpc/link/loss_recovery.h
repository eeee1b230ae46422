// How a client detects loss: a log of unacknowledged packets, and a timer for a quiet server.
// ClientLink::OnAck reads the log, and ClientCalls::ResendLost queues what was lost again.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/base/processor.h"
#include "flit/base/range_set.h"
#include "flit/base/ring.h"
#include "flit/cc/rtt_estimator.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

// What a client packet carried. Whole calls and signals are not listed, since their slots record
// the packet's number: the common case then costs nothing per call.
struct SentPacket {
  // kPull and kNotice need follow-up work even when their packet has arrived.
  enum class Cargo : uint8_t {
    kNone,
    kPing,
    kPiece,
    kSettled,
    kPathProbe,
    kBorrow,
    kPull,
    kNotice
  };

  bool is_about_transfer() const { return cargo == Cargo::kPiece || cargo >= Cargo::kBorrow; }
  uint32_t cargo_credit() const { return cargo == Cargo::kNotice ? 0 : range.size(); }
  uint32_t request_bytes() const {
    return call_bytes + (cargo == Cargo::kPiece ? range.size() : 0);
  }

  Instant sent_at;
  uint16_t call_bytes = 0;  // Bytes of the whole calls in the packet.
  Cargo cargo = Cargo::kNone;
  // The transfer and the bytes that the cargo is about.
  uint32_t part = 0;
  wire::CallRef call;
  Range range;
};

// The sent packets whose fate the client does not yet know. The server acknowledges in order of
// arrival, so once a packet is acknowledged, each earlier one has arrived or is presumed lost.
class SentLog {
 public:
  explicit SentLog(uint32_t rail = 0) : resolved_(wire::StartOfRail(rail)) {}

  uint32_t size() const { return packets_.size(); }
  bool empty() const { return packets_.empty(); }
  uint64_t latest() const { return resolved_ + packets_.size(); }
  SentPacket& back() { return packets_.back(); }

  // Logs the packet numbered `latest() + 1`.
  SentPacket& Add(Instant now) {
    SentPacket& packet = packets_.EmplaceBack();
    packet.sent_at = now;
    return packet;
  }

  // Expands the 32-bit `ack` to the number of an unresolved packet; zero if there is none.
  uint64_t Expand(uint32_t ack) const {
    const uint32_t age = static_cast<uint32_t>(latest()) - ack;
    return age < packets_.size() ? latest() - age : 0;
  }
  const SentPacket& at(uint64_t number) { return packets_[number - resolved_ - 1]; }

  // Calls `resolved(number, packet, lost)` for each packet up to `through`, and forgets them.
  template <typename Resolved>
  void Resolve(uint64_t through, uint64_t ack, uint64_t ack_bits, Resolved resolved) {
    while (resolved_ < through) {
      const SentPacket packet = packets_.front();
      packets_.PopFront();
      const uint64_t age = ack - ++resolved_;
      resolved(resolved_, packet, age >= 64 || (ack_bits >> age & 1) == 0);
    }
  }

  // The packet that `ack` names, if that is the oldest unresolved one and holds only whole calls.
  const SentPacket* OldestIfCalls(uint32_t ack) {
    const bool is_oldest =
        Usually(ack == static_cast<uint32_t>(resolved_ + 1)) && Usually(!packets_.empty());
    return is_oldest && Usually(packets_.front().cargo == SentPacket::Cargo::kNone)
               ? &packets_.front()
               : nullptr;
  }
  // Forgets the oldest packet and returns its number.
  uint64_t ForgetOldest() {
    packets_.PopFront();
    return ++resolved_;
  }

  void Shrink() { packets_.Shrink(); }

 private:
  Ring<SentPacket> packets_;
  uint64_t resolved_;
};

// Decides when to ping a quiet server, and measures its silence. An expiry resends nothing: it
// sends one empty packet, whose acknowledgement shows what was lost. So an early expiry costs
// little, and the late answer then widens the timeout through the RTT estimate.
class LossTimer {
 public:
  // `first_rtt` is the handshake's, which has to do until there is a sample.
  LossTimer(Duration floor, Duration first_rtt)
      : floor_(std::min(floor, kLongestInterval)), without_sample_(4 * first_rtt) {}

  void SetFloor(Duration floor) { floor_ = std::min(floor, kLongestInterval); }

  // New data starts the timer afresh, unless that would put off noticing an unanswered packet.
  void OnDataSent(Instant now, bool others_unanswered) {
    if (!others_unanswered || (backoff_ != 0 && silence_ == Duration::zero())) {
      since_ = now;
      backoff_ = 0;
    }
  }

  void Restart(Instant now) {
    since_ = now;
    backoff_ = 0;
  }

  // An answer to a mere ping keeps the back-off, so that a slow handler is asked ever less often.
  void OnAnswer(Instant now, bool to_data) {
    since_ = now;
    silence_ = {};
    misses_ = 0;
    if (to_data) backoff_ = 0;
  }

  Instant Due(const cc::RttEstimator& rtt) const { return since_ + Interval(rtt); }
  // A lower bound on Due that is cheaper to compute.
  Instant Earliest() const { return since_ + floor_; }

  // Silence grows by the interval, not by the clock, so that time in which this host did not poll
  // is never held against the server.
  void OnExpiry(Instant now, const cc::RttEstimator& rtt, bool unanswered) {
    if (unanswered) {
      silence_ += Interval(rtt);
      misses_ = std::min(misses_ + 1, 1000);
    }
    since_ = now;
    backoff_ = std::min(backoff_ + 1, 20);
  }

  Duration silence() const { return silence_; }
  int misses() const { return misses_; }  // Expiries since the server last answered.

 private:
  static constexpr Duration kLongestInterval = std::chrono::milliseconds(200);

  Duration Interval(const cc::RttEstimator& rtt) const {
    const Duration base =
        std::min(rtt.has_sample() ? rtt.Timeout() : without_sample_, kLongestInterval);
    return std::min(std::max(base, floor_) * (1 << backoff_), kLongestInterval);
  }

  Duration floor_;
  Duration without_sample_;
  Instant since_{};
  Duration silence_{};
  int backoff_ = 0;
  int misses_ = 0;
};

}  // namespace flit::internal
