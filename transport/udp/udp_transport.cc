// The kernel UDP Transport, which joins a socket, its sender and its receiver.

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "flit/base/descriptor.h"
#include "flit/base/fork.h"
#include "flit/transport/udp/peer_lookup.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_factory.h"
#include "flit/transport/udp/udp_receiver.h"
#include "flit/transport/udp/udp_sender.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {
namespace {

// What fits IPv6's smallest MTU.
constexpr uint32_t kSafeDatagram = 1232;
// A full send buffer from which nothing leaves for this long is not just behind a slow link.
constexpr Duration kLongestStall = std::chrono::milliseconds(4);
constexpr uint32_t kReceivesPerTurnOfSpares = 8;

TransportProperties PropertiesOf(const UdpSocket& socket) {
  // The kernel charges a packet up to twice its size, and gives back the room of those that have
  // been read only once that comes to a quarter of the buffer.
  const uint32_t budget = std::max(socket.receive_buffer_bytes / 3, 2 * kSafeDatagram);
  const uint32_t max_packet = std::min(kMaxDatagram, budget / 2);
  // More than this in flight only pushes the packets out of cache.
  constexpr uint32_t kAmpleCredit = 1024 * 1024;
  const uint32_t credit = std::max(std::min(budget / 2, kAmpleCredit), 2 * max_packet);
  return {
      .max_packet = max_packet,
      .gather_threshold = 1024,
      // With fewer, the system calls cost more than the overlap gains.
      .flush_frames = 32,
      .flush_bytes = 60 * 1024,
      .bytes_per_ack = credit / 4,
      .session_credit = credit,
      .receive_budget = budget,
      // The peer may be asleep, or waiting for a core.
      .min_loss_timeout = std::chrono::milliseconds(1),
      // A burst spends this long in system calls.
      .timing_noise = std::chrono::microseconds(200),
      .sends_tails_at_once = true,
  };
}

class UdpTransport final : public Transport {
 public:
  UdpTransport(UdpSocket socket, WakeSignal wake, DatagramMemory send_memory,
               DatagramMemory receive_memory)
      : socket_(std::move(socket)),
        wake_(std::move(wake)),
        properties_(PropertiesOf(socket_)),
        sender_(socket_, spares_, std::move(send_memory), counters_),
        receiver_(socket_, ReceivePool::Create(std::move(receive_memory)), counters_) {}

  const TransportProperties& properties() const override { return properties_; }
  TransportCounters counters() const override { return counters_; }
  std::string LocalAddress() const override { return FormatRoute(socket_.local); }
  std::string Describe(const Route& route) const override { return FormatRoute(route); }

  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override {
    const absl::StatusOr<std::vector<Route>> routes = lookup_.Find(address, Instant::clock::now());
    if (!routes.ok()) return routes.status();
    return routes->empty() ? std::nullopt : std::optional(routes->front());
  }

  std::vector<Route> FurtherRoutes(std::string_view address) override {
    const absl::StatusOr<std::vector<Route>> routes = lookup_.Find(address, Instant::clock::now());
    if (!routes.ok() || routes->empty()) return {};
    return {routes->begin() + 1, routes->end()};
  }

  std::optional<Route> FromAnotherPort(const Route& route) override {
    const std::optional<Route> detour = spares_.Detour(route, Instant::clock::now());
    if (epoll_.valid()) Watch(spares_.descriptor());
    return detour;
  }

  uint32_t FirstHopLimit(const Route& route) override {
    return std::min(RouteDatagramLimit(socket_, route).value_or(kSafeDatagram),
                    properties_.max_packet);
  }

  size_t Acquire(std::span<TxBuffer> buffers) override { return sender_.Acquire(buffers); }

  void Send(std::span<const TxPacket> packets) override {
    sender_.Send(packets);
    WatchForRoom();
  }

  RxBurst Receive() override {
    if (sender_.backed_up() || !spares_.empty()) [[unlikely]]
      return ReceiveWithCare();
    return receiver_.Receive();
  }

  void ReportBouncesTo(BounceSink& sink) override { AskForBounces(socket_, &sink); }

  void ExpectPieces() override { receiver_.ExpectPieces(); }
  PacketPin Pin(const RxPacket& packet) override { return receiver_.Pin(packet); }

  void Wait(Instant until) override {
    const short events = sender_.backed_up() ? POLLIN | POLLOUT : POLLIN;
    std::array<pollfd, 4> descriptors = {{{socket_.fd.get(), events},
                                          {wake_.fd(), POLLIN},
                                          {spares_.descriptor(), POLLIN},
                                          {other_descriptor_, POLLIN}}};
    if (sender_.backed_up()) until = std::min(until, Instant::clock::now() + kLongestStall / 2);
    WaitForAny(descriptors, until);
    RetryBacklog();
  }

  Instant EarliestArrival() override {
    const Instant now = Instant::clock::now();
    return now - std::max(AgeOfOldestDatagram(socket_), spares_.AgeOfOldestDatagram());
  }

  void Wake() override { wake_.Raise(); }
  void ClearWake() override { wake_.Clear(); }

  // Made on demand, because a socket that is in an epoll set makes every packet cost more.
  int Descriptor() override {
    if (epoll_.valid()) return epoll_.get();
    epoll_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
    if (!Watch(socket_.fd.get()) || !Watch(wake_.fd())) epoll_ = UniqueFd();
    Watch(spares_.descriptor());
    Watch(other_descriptor_);
    WatchForRoom();
    return epoll_.get();
  }

  void AlsoWaitFor(int descriptor) override {
    other_descriptor_ = descriptor;
    if (epoll_.valid()) Watch(descriptor);
  }

 private:
  bool Watch(int fd) {
    epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  }

  RxBurst ReceiveWithCare() {
    RetryBacklog();
    const Instant now = Instant::clock::now();
    // The main socket comes first, but a busy one must not starve the spares.
    if (busy_receives_ >= kReceivesPerTurnOfSpares && !spares_.empty()) {
      busy_receives_ = 0;
      if (const RxBurst burst = spares_.Receive(now); !burst.packets.empty()) return burst;
    }
    RxBurst burst = receiver_.Receive();
    busy_receives_ = burst.packets.empty() ? 0 : busy_receives_ + 1;
    if (burst.drained && sender_.backed_up()) RenewSocketIfStuck(now);
    if (spares_.empty()) return burst;
    if (burst.packets.empty() && burst.drained) return spares_.Receive(now);
    burst.drained = burst.drained && !spares_.HasPackets();
    return burst;
  }

  // Packets for a neighbour that does not answer ARP wait in the kernel for seconds, and fill the
  // send buffer meanwhile. Only a new socket has room for the other peers' packets.
  void RenewSocketIfStuck(Instant now) {
    const int unsent = UnsentBytes(socket_);
    if (std::exchange(unsent_bytes_, unsent) != unsent) stuck_since_ = now;
    if (now - stuck_since_ < kLongestStall) return;
    unsent_bytes_ = 0;
    if (!Renew(socket_).ok()) return;
    receiver_.OnRenewal();
    watching_for_room_ = false;
    if (epoll_.valid()) Watch(socket_.fd.get());
    RetryBacklog();
  }

  void RetryBacklog() {
    if (!sender_.backed_up()) return;
    if (sender_.RetryBacklog()) unsent_bytes_ = 0;
    WatchForRoom();
  }

  // A caller that waits on the descriptor must also come back when the backlog can move.
  void WatchForRoom() {
    if (!epoll_.valid() || watching_for_room_ == sender_.backed_up()) return;
    watching_for_room_ = sender_.backed_up();
    epoll_event event = {.events = watching_for_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN};
    epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket_.fd.get(), &event);
  }

  UdpSocket socket_;
  WakeSignal wake_;
  const TransportProperties properties_;
  TransportCounters counters_;
  SpareSockets spares_{socket_, counters_};
  UdpSender sender_;
  UdpReceiver receiver_;
  PeerLookup lookup_{socket_};
  UniqueFd epoll_;
  int other_descriptor_ = -1;
  bool watching_for_room_ = false;
  uint32_t busy_receives_ = 0;
  int unsent_bytes_ = 0;  // When last seen, while nothing could be sent.
  Instant stuck_since_{};
  // A child must neither take the parent's packets nor keep its port bound.
  ForkWatch fork_{[this] {
    socket_.fd = UniqueFd();
    spares_.CloseInChild();
  }};
};

class Factory final : public TransportFactory {
 public:
  explicit Factory(const UdpFeatures& features) : features_(features) {}

  absl::StatusOr<std::unique_ptr<Transport>> Open(std::string_view address) override {
    absl::StatusOr<UdpSocket> socket = OpenUdpSocket(address, features_);
    if (!socket.ok()) return socket.status();
    return TransportOn(*std::move(socket));
  }

  absl::StatusOr<Transports> OpenShared(std::string_view address,
                                        const PortSharing& sharing) override {
    auto sockets = OpenSharedUdpSockets(address, features_, sharing);
    if (!sockets.ok()) return sockets.status();
    Transports members;
    for (UdpSocket& socket : *sockets) {
      absl::StatusOr<std::unique_ptr<Transport>> member = TransportOn(std::move(socket));
      if (!member.ok()) return member.status();
      members.push_back(*std::move(member));
    }
    return members;
  }

 private:
  static absl::StatusOr<std::unique_ptr<Transport>> TransportOn(UdpSocket socket) {
    absl::StatusOr<WakeSignal> wake = WakeSignal::Create();
    if (!wake.ok()) return wake.status();
    absl::StatusOr<DatagramMemory> send_memory = DatagramMemory::Create(UdpSender::kBuffers);
    if (!send_memory.ok()) return send_memory.status();
    absl::StatusOr<DatagramMemory> receive_memory = DatagramMemory::Create(ReceivePool::kBuffers);
    if (!receive_memory.ok()) return receive_memory.status();
    return std::make_unique<UdpTransport>(std::move(socket), *std::move(wake),
                                          *std::move(send_memory), *std::move(receive_memory));
  }

  const UdpFeatures features_;
};

}  // namespace

std::shared_ptr<TransportFactory> UdpFactory(const UdpFeatures& features) {
  return std::make_shared<Factory>(features);
}

}  // namespace flit::internal
