#include "flit/transport/dpdk/dpdk_transport.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/transport/address.h"
#include "flit/transport/descriptor.h"
#include "flit/transport/dpdk/eal.h"
#include "flit/transport/dpdk/transmitter.h"

namespace flit::internal {
namespace {

constexpr size_t kBurst = 32;

// Nothing interrupts a sleep when a frame arrives. Naps grow with the time spent idle, so that they
// add about an eighth of it to the next call.
constexpr Duration kMinNap = std::chrono::microseconds(20);
constexpr Duration kMaxNap = std::chrono::milliseconds(1);

TransportProperties PropertiesOf(const Device& device) {
  const uint32_t max_packet = MaxPacket(device);
  // A ring counts frames, not bytes, and the path may not carry jumbo ones.
  const uint32_t budget = std::max(
      device.receive_ring / 2 * std::min<uint32_t>(max_packet, RTE_ETHER_MTU), 8 * max_packet);
  return {
      .max_packet = max_packet,
      .flush_frames = 32,
      .flush_bytes = 32 * 1024,
      .session_credit = std::min(std::max<uint32_t>(128 * 1024, 32 * max_packet), budget / 2),
      .receive_budget = budget,
      .receives_per_spin = 16,
      .max_sleep = kMaxNap,
  };
}

std::string Format(const Station& station) {
  return FormatHostPort({FormatIpv4(station.ip), NetworkOrder(station.port)});
}

class DpdkTransport final : public Transport {
 public:
  DpdkTransport(Port& port, Port::Binding& binding, WakeSignal wake)
      : port_(port),
        binding_(binding),
        properties_(PropertiesOf(port.device())),
        wake_(std::move(wake)),
        transmitter_(port, binding, counters_) {}

  ~DpdkTransport() override {
    ReleaseBurst();
    port_.Unbind(&binding_);
  }

  const TransportProperties& properties() const override { return properties_; }
  std::string LocalAddress() const override { return Format(binding_.self); }
  std::string Describe(const Route& route) const override { return Format(ToStation(route)); }

  TransportCounters counters() const override {
    TransportCounters counters = counters_;
    counters.receive_drops += binding_.inbox.overflows();
    return counters;
  }

  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override {
    const absl::StatusOr<HostPort> peer = ParsePeerAddress(address);
    if (!peer.ok()) return peer.status();
    const std::optional<Ipv4Address> ip = ParseIpv4(peer->host);
    if (!ip) {
      return absl::InvalidArgumentError(absl::StrCat("cannot reach ", FormatHostPort(*peer),
                                                     ": DPDK needs a numeric IPv4 address"));
    }
    const uint16_t udp_port = NetworkOrder(peer->port);
    if (*ip == binding_.self.ip) return std::optional(ToRoute({binding_.self.mac, udp_port, *ip}));

    const absl::StatusOr<Ipv4Address> hop = port_.network().NextHop(*ip);
    if (!hop.ok()) return hop.status();
    const NeighborTable::Answer answer = port_.neighbors().Find(*hop, Now());
    if (answer.mac) return std::optional(ToRoute({*answer.mac, udp_port, *ip}));
    if (answer.send_request) transmitter_.SendArp(MakeArpRequest(binding_.self, *hop));
    if (!answer.overdue) return std::optional<Route>();
    return absl::UnavailableError(
        absl::StrCat("no ARP reply from ", FormatIpv4(*hop), " on DPDK port ", port_.device().name,
                     LinkIsUp(port_.device()) ? "" : ", whose link is down"));
  }

  size_t Acquire(std::span<TxBuffer> buffers) override { return transmitter_.Acquire(buffers); }

  void Send(std::span<const TxPacket> packets) override {
    nap_ = kMinNap;
    transmitter_.Send(packets);
  }

  RxBurst Receive() override {
    EnsureMempoolCache();
    ReleaseBurst();
    if (transmitter_.backed_up()) [[unlikely]] {
      transmitter_.Flush();
    }
    const Port::Burst burst = port_.Receive(binding_, frames_);
    if (burst.count == 0) return {.drained = burst.drained};

    held_ = burst.count;
    size_t accepted = 0;
    for (rte_mbuf* frame : std::span(frames_).first(held_)) {
      if (Accept(frame, packets_[accepted])) ++accepted;
    }
    nap_ = kMinNap;
    return {.packets = std::span(packets_).first(accepted),
            .drained = burst.drained,
            .pinnable = port_.CanPin(accepted)};
  }

  PacketPin Pin(const RxPacket& packet) override {
    return port_.Pin(static_cast<rte_mbuf*>(packet.handle));
  }

  void Wait(Instant until) override {
    if (transmitter_.backed_up()) transmitter_.Flush();
    if (!binding_.inbox.empty()) return;
    pollfd wake = {wake_.fd(), POLLIN};
    WaitForAny({&wake, 1}, std::min(until, Now() + nap_));
    nap_ = std::min(nap_ + nap_ / 8, kMaxNap);
  }

  void Wake() override { wake_.Raise(); }
  void ClearWake() override { wake_.Clear(); }
  int Descriptor() override { return wake_.fd(); }

 private:
  void ReleaseBurst() {
    for (rte_mbuf* frame : std::span(frames_).first(held_)) rte_pktmbuf_free(frame);
    held_ = 0;
  }

  // Describes `frame` in `packet` if it is an intact datagram for this endpoint.
  bool Accept(rte_mbuf* frame, RxPacket& packet) {
    // memif splits a frame that is larger than its own buffers. One that does not fit an mbuf
    // either stays split, and is refused below as truncated.
    if (frame->nb_segs != 1) [[unlikely]] {
      rte_pktmbuf_linearize(frame);
    }
    const std::span<const std::byte> bytes = BytesOf(frame);
    const UdpFrame* const headers = ParseUdpFrame(bytes, binding_.self.ip);
    if (headers == nullptr || headers->destination_port != binding_.self.port ||
        !IsIntact(*frame, *headers)) [[unlikely]] {
      HandleOther(bytes);
      return false;
    }
    packet.bytes = bytes.subspan(sizeof(UdpFrame), headers->payload_size());
    packet.handle = frame;
    packet.from = ToRoute(headers->source());
    return true;
  }

  bool IsIntact(const rte_mbuf& frame, const UdpFrame& headers) const {
    const Checksums checksums = port_.device().receive_checksums;
    if (checksums == Checksums::kNone) return true;
    // Devices call a missing checksum good, and leave some frames unchecked.
    const bool vouched_for =
        checksums == Checksums::kDevice && headers.udp_checksum != 0 &&
        (frame.ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD &&
        (frame.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    return vouched_for || ChecksumsAreIntact(headers);
  }

  // Answers ARP, and counts what was meant for this endpoint. A network carries much else.
  [[gnu::cold]] void HandleOther(std::span<const std::byte> bytes) {
    if (const ArpFrame* const arp = ParseArpFrame(bytes)) {
      port_.neighbors().Learn(arp->sender_ip, MacAddress(arp->sender_mac));
      if (arp->operation == ArpFrame::kRequest && arp->target_ip == binding_.self.ip) {
        transmitter_.SendArp(MakeArpReply(binding_.self, *arp));
      }
      return;
    }
    const auto* const headers = reinterpret_cast<const UdpFrame*>(bytes.data());
    if (bytes.size() >= sizeof(UdpFrame) && headers->destination_ip == binding_.self.ip &&
        headers->destination_port == binding_.self.port) {
      ++counters_.receive_drops;
    }
  }

  Port& port_;
  Port::Binding& binding_;
  const TransportProperties properties_;
  WakeSignal wake_;
  Duration nap_ = kMinNap;
  TransportCounters counters_;
  Transmitter transmitter_;
  size_t held_ = 0;  // The latest burst is this many of `frames_`.
  std::array<rte_mbuf*, kBurst> frames_{};
  std::array<RxPacket, kBurst> packets_;
};

class Factory final : public TransportFactory {
 public:
  explicit Factory(Port& port) : port_(port) {}

  absl::StatusOr<std::unique_ptr<Transport>> Open(std::string_view address) override {
    const absl::StatusOr<HostPort> local = address.empty() ? HostPort() : ParseHostPort(address);
    if (!local.ok()) return local.status();
    const std::string own = FormatIpv4(port_.network().address());
    if (!local->host.empty() && local->host != "0.0.0.0" && local->host != own) {
      return absl::InvalidArgumentError(absl::StrCat("cannot bind ", FormatHostPort(*local),
                                                     ": DPDK port ", port_.device().name,
                                                     " has the address ", own));
    }
    absl::StatusOr<WakeSignal> wake = WakeSignal::Create();
    if (!wake.ok()) return wake.status();
    const absl::StatusOr<Port::Binding*> binding = port_.Bind(local->port);
    if (!binding.ok()) return binding.status();
    return std::make_unique<DpdkTransport>(port_, **binding, *std::move(wake));
  }

 private:
  Port& port_;
};

}  // namespace

std::shared_ptr<TransportFactory> DpdkFactory(Port& port) {
  return std::make_shared<Factory>(port);
}

}  // namespace flit::internal
