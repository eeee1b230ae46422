#include "flit/transport/dpdk/dpdk_transport.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"
#include "flit/base/fork.h"
#include "flit/transport/address.h"
#include "flit/transport/dpdk/dma_memory.h"
#include "flit/transport/dpdk/eal.h"
#include "flit/transport/dpdk/interrupt_watch.h"
#include "flit/transport/dpdk/transmitter.h"

namespace flit::internal {
namespace {

constexpr size_t kBurst = 32;

// Without interrupts, nothing ends a sleep when a frame arrives. Naps grow with the time spent
// idle, so that they add about an eighth of it to the next call.
constexpr Duration kMinNap = std::chrono::microseconds(20);
constexpr Duration kMaxNap = std::chrono::milliseconds(1);

// With interrupts, this bounds the delay if a driver loses one.
constexpr Duration kMaxSleep = std::chrono::seconds(1);

TransportProperties PropertiesOf(const Device& device) {
  const uint32_t max_packet = MaxPacket(device);
  // A ring counts frames, not bytes, and the path may not carry jumbo ones.
  const uint32_t budget = std::max(
      device.receive_ring / 2 * std::min<uint32_t>(max_packet, RTE_ETHER_MTU), 8 * max_packet);
  return {
      .max_packet = max_packet,
      .gather_threshold = device.gathering != Gathering::kNone ? kGatherThreshold : UINT32_MAX,
      .flush_frames = 32,
      .flush_bytes = 32 * 1024,
      .session_credit = std::min(std::max<uint32_t>(128 * 1024, 32 * max_packet), budget / 2),
      .receive_budget = budget,
      .receives_per_spin = 16,
      .max_sleep = device.has_interrupts ? kMaxSleep : kMaxNap,
  };
}

std::string Format(const Station& station) {
  return FormatHostPort({FormatIpv4(station.ip), NetworkOrder(station.port)});
}

// An endpoint on a port without interrupts.
class DpdkTransport : public Transport {
 public:
  DpdkTransport(Port& port, Port::Binding& binding, WakeSignal wake)
      : port_(port),
        binding_(binding),
        properties_(PropertiesOf(port.device())),
        wake_(std::move(wake)),
        transmitter_(port, binding, counters_) {}

  ~DpdkTransport() override {
    ReleaseBurst();
    transmitter_.Close();
    port_.Unbind(&binding_);
  }

  const TransportProperties& properties() const override { return properties_; }
  std::string LocalAddress() const override { return Format(binding_.self); }
  std::string Describe(const Route& route) const override { return Format(StationOf(route)); }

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
    if (*ip == binding_.self.ip)
      return std::optional(PackRoute(Station{binding_.self.mac, udp_port, *ip}));

    const absl::StatusOr<Ipv4Address> hop = port_.network().NextHop(*ip);
    if (!hop.ok()) return hop.status();
    const NeighborTable::Answer answer = port_.neighbors().Find(*hop, Instant::clock::now());
    if (answer.mac) return std::optional(PackRoute(Station{*answer.mac, udp_port, *ip}));
    if (answer.send_request) transmitter_.SendArp(MakeArpRequest(binding_.self, *hop));
    if (!answer.overdue) return std::optional<Route>();
    return absl::UnavailableError(absl::StrCat("no ARP reply from ", FormatIpv4(*hop),
                                               " on DPDK port ", port_.device().name,
                                               port_.IsLinkUp() ? "" : ", whose link is down"));
  }

  absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> memory) override {
    if (port_.device().gathering != Gathering::kMappedMemory) return nullptr;
    return MapForDevice(port_, memory);
  }

  size_t Reclaim(bool force) override { return transmitter_.Reclaim(force); }
  bool FinishSending() override { return transmitter_.Close(); }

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
    const Station self = binding_.self;
    const Checksums checksums = port_.device().receive_checksums;
    RxPacket* next = packets_.data();
    for (rte_mbuf* frame : std::span(frames_).first(held_)) {
      if (Accept(frame, self, checksums, *next)) [[likely]]
        ++next;
    }
    const size_t accepted = next - packets_.data();
    nap_ = kMinNap;
    return {.packets = std::span(packets_).first(accepted),
            .drained = burst.drained,
            .pinnable = port_.CanPin(accepted)};
  }

  void ReportBouncesTo(BounceSink& sink) override { bounce_sink_ = &sink; }

  PacketPin Pin(const RxPacket& packet) override {
    return port_.Pin(static_cast<rte_mbuf*>(packet.handle));
  }

  void Wait(Instant until) override {
    if (transmitter_.backed_up()) transmitter_.Flush();
    if (!binding_.inbox.empty()) return;
    pollfd wake = {wake_.fd(), POLLIN};
    WaitForAny({&wake, 1}, std::min(until, Instant::clock::now() + nap_));
    nap_ = std::min(nap_ + nap_ / 8, kMaxNap);
  }

  void Wake() override { wake_.Raise(); }
  void ClearWake() override { wake_.Clear(); }
  int Descriptor() override { return wake_.fd(); }

 protected:
  Port& port() { return port_; }
  Port::Binding& binding() { return binding_; }
  bool backed_up() const { return transmitter_.backed_up(); }

 private:
  void ReleaseBurst() {
    if (held_ != 0) transmitter_.Recycle({frames_.data(), std::exchange(held_, 0)});
  }

  // Describes `frame` in `packet` if it is an intact datagram for this endpoint.
  [[gnu::always_inline]] bool Accept(rte_mbuf* frame, const Station& self, Checksums checksums,
                                     RxPacket& packet) {
    // memif splits a frame that is larger than its own buffers. One that does not fit an mbuf
    // either stays split, and is refused below as truncated.
    if (frame->nb_segs != 1) [[unlikely]] {
      rte_pktmbuf_linearize(frame);
    }
    const std::span<const std::byte> bytes = BytesOf(frame);
    const UdpFrame* const headers = ParseUdpFrame(bytes, self.ip);
    if (headers == nullptr || headers->destination_port != self.port ||
        !IsIntact(*frame, *headers, checksums)) [[unlikely]] {
      HandleOther(frame);
      return false;
    }
    packet.bytes = bytes.subspan(sizeof(UdpFrame), headers->payload_size());
    packet.handle = frame;
    packet.marked = IsMarked(headers->traffic_class);
    headers->StoreSource(packet.from);
    return true;
  }

  static bool IsIntact(const rte_mbuf& frame, const UdpFrame& headers, Checksums checksums) {
    if (checksums == Checksums::kNone) return true;
    // Devices call a missing checksum good, and leave some frames unchecked.
    const bool vouched_for =
        checksums == Checksums::kDevice && headers.udp_checksum != 0 &&
        (frame.ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD &&
        (frame.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    return vouched_for || ChecksumsAreIntact(headers);
  }

  // Answers ARP, reports bounces, passes on what a driver steered wrongly, and counts what was
  // meant for this endpoint. A network carries much else.
  [[gnu::cold]] void HandleOther(rte_mbuf* frame) {
    const std::span<const std::byte> bytes = BytesOf(frame);
    if (const ArpFrame* const arp = ParseArpFrame(bytes)) {
      port_.neighbors().Learn(arp->sender_ip, MacAddress(arp->sender_mac));
      if (arp->operation == ArpFrame::kRequest && arp->target_ip == binding_.self.ip) {
        transmitter_.SendArp(MakeArpReply(binding_.self, *arp));
      }
      return;
    }
    if (const std::optional<BouncedFrame> bounced = ParseBouncedFrame(bytes, binding_.self.ip)) {
      if (bounce_sink_ != nullptr) bounce_sink_->OnBounce(bounced->bounce);
      return;
    }
    const auto* const headers = reinterpret_cast<const UdpFrame*>(bytes.data());
    if (bytes.size() < sizeof(UdpFrame) || headers->destination_ip != binding_.self.ip) return;
    if (headers->destination_port == binding_.self.port) {
      ++counters_.receive_drops;
    } else if (binding_.is_steered && frame->nb_segs == 1) {
      rte_mbuf_refcnt_update(frame, 1);  // The burst's own reference ends with the burst.
      port_.HandOver(frame);
    }
  }

  Port& port_;
  Port::Binding& binding_;
  const TransportProperties properties_;
  WakeSignal wake_;
  Duration nap_ = kMinNap;
  TransportCounters counters_;
  Transmitter transmitter_;
  BounceSink* bounce_sink_ = nullptr;
  size_t held_ = 0;  // The latest burst is this many of `frames_`.
  std::array<rte_mbuf*, kBurst> frames_{};
  std::array<RxPacket, kBurst> packets_;
};

// An endpoint that sleeps until a frame arrives. Interrupts are on only while it sleeps, unless
// another event loop has taken its descriptor, and so may sleep after any Receive().
class InterruptTransport final : public DpdkTransport {
 public:
  InterruptTransport(Port& port, Port::Binding& binding, WakeSignal wake, InterruptWatch watch)
      : DpdkTransport(port, binding, std::move(wake)), watch_(std::move(watch)) {}

  RxBurst Receive() override {
    const RxBurst burst = DpdkTransport::Receive();
    if (watched_) Arm();
    return burst;
  }

  void Wait(Instant until) override {
    // Nothing signals room in a send queue.
    if (backed_up()) return DpdkTransport::Wait(until);
    Arm();
    pollfd any = {watch_.fd(), POLLIN};
    WaitForAny({&any, 1}, until);
    if (!watched_) port().StopListening(binding());
  }

  int Descriptor() override {
    if (!std::exchange(watched_, true)) Arm();
    return watch_.fd();
  }

 private:
  // Makes the descriptor readable if there is work now, and otherwise when there is.
  void Arm() {
    watch_.Forget();
    if (const uint64_t restarts = port().restarts(); std::exchange(restarts_, restarts) != restarts)
      watch_.Add(port().InterruptsFor(binding())).IgnoreError();
    if (port().Listen(binding()) || backed_up()) binding().RingDoorbell();
  }

  InterruptWatch watch_;
  uint64_t restarts_ = 0;  // Those of the port, when its interrupts were last added.
  bool watched_ = false;
};

class Factory final : public TransportFactory {
 public:
  explicit Factory(Port& port) : port_(port) {}

  absl::StatusOr<std::unique_ptr<Transport>> Open(std::string_view address) override {
    return OpenMember(address, {}, 0);
  }

  absl::StatusOr<Transports> OpenShared(std::string_view address,
                                        const PortSharing& sharing) override {
    Transports members;
    while (members.size() < sharing.members) {
      auto member = OpenMember(members.empty() ? std::string(address) : members[0]->LocalAddress(),
                               sharing, members.size());
      if (!member.ok()) return member.status();
      members.push_back(*std::move(member));
    }
    return members;
  }

 private:
  absl::StatusOr<std::unique_ptr<Transport>> OpenMember(std::string_view address,
                                                        const PortSharing& sharing,
                                                        uint16_t member) {
    if (fork_.inherited()) return DpdkWasInherited();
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
    const absl::StatusOr<Port::Binding*> binding = port_.Bind(local->port, sharing, member);
    if (!binding.ok()) return binding.status();
    if (!port_.device().has_interrupts) {
      return std::make_unique<DpdkTransport>(port_, **binding, *std::move(wake));
    }
    std::vector<InterruptWatch::Source> sources = port_.InterruptsFor(**binding);
    sources.push_back({.fd = wake->fd()});
    absl::StatusOr<InterruptWatch> watch = InterruptWatch::Create(sources);
    if (!watch.ok()) {
      port_.Unbind(*binding);
      return watch.status();
    }
    return std::make_unique<InterruptTransport>(port_, **binding, *std::move(wake),
                                                *std::move(watch));
  }

  Port& port_;
  ForkWatch fork_;
};

}  // namespace

std::shared_ptr<TransportFactory> DpdkFactory(Port& port) {
  return std::make_shared<Factory>(port);
}

}  // namespace flit::internal
