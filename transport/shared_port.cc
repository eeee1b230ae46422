#include "flit/transport/shared_port.h"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "flit/transport/forwarding.h"

namespace flit::internal {
namespace {

// Past this, what is passed to a member is dropped, as by a full socket.
constexpr size_t kMostBytesWaiting = 4 << 20;

// A datagram, or a bounce, on its way from one member to another.
struct Parcel {
  std::vector<std::byte> bytes;
  Route from = {};
  bool marked = false;
  bool is_bounce = false;
  bool port_is_closed = false;
};

// The parcels that wait for one member. Thread-safe.
class Tray {
 public:
  bool has_parcels() const { return has_parcels_.load(std::memory_order_relaxed); }

  // `member` is woken for each first parcel. Null closes the tray.
  void SetMember(Transport* member) {
    const std::lock_guard lock(mutex_);
    member_ = member;
  }

  // Returns false if it had to drop the parcel.
  bool Put(Parcel parcel) {
    const std::lock_guard lock(mutex_);
    if (member_ == nullptr || bytes_ >= kMostBytesWaiting) return false;
    bytes_ += sizeof(parcel) + parcel.bytes.size();
    parcels_.push_back(std::move(parcel));
    if (!has_parcels_.exchange(true)) member_->Wake();
    return true;
  }

  std::vector<Parcel> TakeAll() {
    const std::lock_guard lock(mutex_);
    bytes_ = 0;
    has_parcels_ = false;
    if (!is_woken_) member_->ClearWake();
    return std::exchange(parcels_, {});
  }

  // The member's own Wake() and the tray's use one signal, so neither may clear the other's.
  void SetWoken(bool woken) {
    const std::lock_guard lock(mutex_);
    is_woken_ = woken;
    is_woken_ || has_parcels_ ? member_->Wake() : member_->ClearWake();
  }

  std::atomic<bool> wants_bounces = false;

 private:
  std::atomic<bool> has_parcels_ = false;
  std::mutex mutex_;
  Transport* member_ = nullptr;
  std::vector<Parcel> parcels_;
  size_t bytes_ = 0;
  bool is_woken_ = false;
};

class Member final : public ForwardingTransport, private BounceSink {
 public:
  Member(std::unique_ptr<Transport> transport, const PortSharing& sharing, uint32_t index,
         std::shared_ptr<std::vector<Tray>> trays)
      : ForwardingTransport(std::move(transport)),
        sharing_(sharing),
        index_(index),
        trays_(std::move(trays)),
        tray_((*trays_)[index]) {
    tray_.SetMember(&inner());
    // The device may give this member another's bounces.
    inner().ReportBouncesTo(*this);
  }
  ~Member() override { tray_.SetMember(nullptr); }

  RxBurst Receive() override {
    // The device has a turn between each two trayfuls, so that neither starves.
    if (tray_.has_parcels() && taken_.empty()) [[unlikely]]
      return TakeParcels();
    taken_.clear();
    RxBurst burst = inner().Receive();
    for (const RxPacket& packet : burst.packets) {
      if (sharing_.MemberFor(packet.bytes) != index_) [[unlikely]] {
        burst.packets = KeepOwn(burst.packets);
        break;
      }
    }
    burst.drained &= !tray_.has_parcels();
    return burst;
  }

  TransportCounters counters() const override {
    TransportCounters counters = ForwardingTransport::counters();
    counters.receive_drops += drops_;
    return counters;
  }

  void ReportBouncesTo(BounceSink& sink) override {
    sink_ = &sink;
    tray_.wants_bounces = true;
  }

  void Wake() override { tray_.SetWoken(true); }
  void ClearWake() override { tray_.SetWoken(false); }

 private:
  std::span<const RxPacket> KeepOwn(std::span<const RxPacket> packets) {
    own_.clear();
    for (const RxPacket& packet : packets) {
      const uint32_t member = sharing_.MemberFor(packet.bytes);
      if (member == index_) {
        own_.push_back(packet);
      } else if (!(*trays_)[member].Put(
                     {{packet.bytes.begin(), packet.bytes.end()}, packet.from, packet.marked})) {
        ++drops_;
      }
    }
    return own_;
  }

  RxBurst TakeParcels() {
    taken_ = tray_.TakeAll();
    own_.clear();
    for (const Parcel& parcel : taken_) {
      if (parcel.is_bounce) {
        sink_->OnBounce({parcel.bytes, parcel.port_is_closed});
      } else {
        own_.push_back({.bytes = parcel.bytes, .from = parcel.from, .marked = parcel.marked});
      }
    }
    return {.packets = own_, .drained = false};
  }

  // A request does not name the member that sent it, so each that calls out hears of the bounce.
  void OnBounce(const Bounce& bounce) override {
    if (sharing_.IsAnswer(bounce.start)) return;
    for (Tray& tray : *trays_) {
      if (!tray.wants_bounces) continue;
      tray.Put({.bytes = {bounce.start.begin(), bounce.start.end()},
                .is_bounce = true,
                .port_is_closed = bounce.port_is_closed});
    }
  }

  const PortSharing sharing_;
  const uint32_t index_;
  const std::shared_ptr<std::vector<Tray>> trays_;
  Tray& tray_;
  BounceSink* sink_ = nullptr;
  std::vector<Parcel> taken_;  // The bytes of the latest burst, if that came from the tray.
  std::vector<RxPacket> own_;
  uint64_t drops_ = 0;
};

}  // namespace

absl::StatusOr<Transports> SharePort(TransportFactory& factory, std::string_view address,
                                     const PortSharing& sharing) {
  absl::StatusOr<Transports> members = factory.OpenShared(address, sharing);
  if (!members.ok()) return members;
  const auto trays = std::make_shared<std::vector<Tray>>(sharing.members);
  for (uint32_t index = 0; index < sharing.members; ++index) {
    std::unique_ptr<Transport>& member = (*members)[index];
    member = std::make_unique<Member>(std::move(member), sharing, index, trays);
  }
  return members;
}

}  // namespace flit::internal
