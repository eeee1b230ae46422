#include "flit/transport/shm/shm_transport.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "flit/base/environment.h"
#include "flit/transport/address.h"
#include "flit/transport/forwarding.h"
#include "flit/transport/shm/burst_reader.h"
#include "flit/transport/shm/thread_order.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal {
namespace {

using shm::IsNearRoute;
using shm::Neighbors;

// Six of these are in flight, so that both ends copy at the same time.
constexpr uint32_t kNearPacket = 16 * 1024;
// A system call takes about as long as a near round trip. So while near peers are busy, the socket
// is read only now and then, unless it is busy too.
constexpr Duration kNearStaysBusy = std::chrono::microseconds(100);
constexpr Duration kSocketStaysBusy = std::chrono::milliseconds(1);
constexpr Duration kBetweenSocketReads = std::chrono::microseconds(20);
constexpr Duration kBetweenDoorbellChecks = std::chrono::microseconds(10);
constexpr Duration kBetweenOtherChecks = std::chrono::microseconds(200);

class ShmTransport final : public ForwardingTransport, private NearPaths {
 public:
  ShmTransport(std::unique_ptr<Transport> udp, bool is_required)
      : ForwardingTransport(std::move(udp)),
        is_required_(is_required),
        own_port_(ParseHostPort(LocalAddress())->port),
        neighbors_([this](int descriptor) { inner().AlsoWaitFor(descriptor); }) {}

  bool Listen() {
    const NearOffer::Id id = {RandomNumber(), RandomNumber() << 16 | own_port_};
    if (MakeReader() && neighbors_.Listen(id)) id_ = id;
    return id_.has_value();
  }

  NearPaths* near_paths() override { return this; }

  TransportCounters counters() const override {
    TransportCounters all = ForwardingTransport::counters();
    all.send_drops += counters_.send_drops;
    all.receive_drops += counters_.receive_drops;
    return all;
  }

  std::string Describe(const Route& route) const override {
    if (!IsNearRoute(route)) return ForwardingTransport::Describe(route);
    const Neighbors::Entry* entry = neighbors_.Find(route);
    return entry == nullptr ? "a process that has gone" : entry->address;
  }
  std::optional<Route> FromAnotherPort(const Route& route) override {
    return IsNearRoute(route) ? std::nullopt : inner().FromAnotherPort(route);
  }
  uint32_t FirstHopLimit(const Route& route) override {
    return IsNearRoute(route) ? kNearPacket : inner().FirstHopLimit(route);
  }
  void ReportBouncesTo(BounceSink& sink) override {
    bounce_sink_ = &sink;
    inner().ReportBouncesTo(sink);
  }

  // The buffers are the socket's. Those of near packets are kept here for the next.
  size_t Acquire(std::span<TxBuffer> buffers) override {
    if (spare_count_ == 0) return inner().Acquire(buffers);
    const size_t count = std::min(buffers.size(), spare_count_);
    for (TxBuffer& buffer : buffers.first(count)) buffer = spare_buffers_[--spare_count_];
    return count;
  }

  void Send(std::span<const TxPacket> packets) override {
    while (!packets.empty()) {
      packets = packets.subspan(IsNearRoute(packets[0].to) ? SendNear(packets) : SendFar(packets));
    }
  }

  RxBurst Receive() override {
    const Instant now = latest_poll_->load(std::memory_order_relaxed);
    if (now < next_chore_) [[likely]]
      return ReceiveNear(now);
    return ReceiveWithChores(now);
  }

  // The rings have no timestamps.
  Instant EarliestArrival() override {
    return neighbors_.HasDatagramOrEvent() ? Instant::min() : inner().EarliestArrival();
  }

  PacketPin Pin(const RxPacket& packet) override {
    return IsNearRoute(packet.from) ? reader_->Pin() : inner().Pin(packet);
  }

 private:
  void Attach(const std::atomic<Instant>& latest_poll, OnClosed on_closed) override {
    latest_poll_ = &latest_poll;
    on_closed_ = std::move(on_closed);
  }
  bool is_required() const override { return is_required_; }
  bool IsNear(const Route& route) const override { return IsNearRoute(route); }
  bool IsClosed(const Route& route) const override {
    return IsNearRoute(route) && neighbors_.Find(route) == nullptr;
  }
  size_t peer_count() const override { return neighbors_.size(); }
  bool is_busy() const override { return next_chore_ != Instant{}; }

  std::optional<NearOffer> OfferTo(const Route& client) const override {
    if (!id_ || IsNearRoute(client)) return std::nullopt;
    return NearOffer{*id_, own_port_, PortOf(client)};
  }

  Outcome Accept(const NearOffer& offer, const Route& server) override {
    // These checks also keep a server from passing off another's offer as its own.
    if (offer.server_port != PortOf(server) ||
        static_cast<uint16_t>(offer.id[1]) != PortOf(server) || offer.client_port != own_port_)
      return {.why_not = "a relay or a NAT is in between"};
    const std::string server_address = inner().Describe(server);
    if (!shm::IsOwnAddress(server_address))
      return {.why_not = "the server is on another host, or in another network namespace"};
    if (!MakeReader()) return {.why_not = "the system refused memory for it"};
    // Within a host, a socket that is bound to no address sends from the one that it calls.
    HostPort own = *ParseHostPort(LocalAddress());
    if (own.host == "::" || own.host == "0.0.0.0") own.host = ParseHostPort(server_address)->host;
    return neighbors_.Connect(offer.id, FormatHostPort(own), server_address);
  }

  bool PrepareToSleep() override {
    has_slept_ = true;
    next_chore_ = {};
    return neighbors_.PrepareToSleep();
  }

  bool MakeReader() {
    if (reader_) return true;
    absl::StatusOr<DatagramMemory> memory = DatagramMemory::Create(ReceivePool::kBuffers);
    if (memory.ok()) reader_.emplace(ReceivePool::Create(*std::move(memory)));
    return reader_.has_value();
  }

  // These two send the leading packets that go one way, and return how many.
  [[gnu::always_inline]] size_t SendNear(std::span<const TxPacket> packets) {
    const Route& to = packets[0].to;
    Neighbors::Entry* const entry = neighbors_.Find(to);
    ReleaseToOtherThreads();
    size_t count = 0;
    do {
      const TxPacket& packet = packets[count];
      const std::span<const std::byte> head(packet.buffer.data, packet.size);
      spare_buffers_[spare_count_++] = packet.buffer;
      if (entry == nullptr) [[unlikely]] {
        if (bounce_sink_ != nullptr)
          bounce_sink_->OnBounce({head.first(std::min(head.size(), Bounce::kMostBytes)), true});
      } else if (!head.empty() && !entry->Send(head, packet.tail)) [[unlikely]] {
        ++counters_.send_drops;
      }
    } while (++count != packets.size() && packets[count].to == to);
    if (entry == nullptr) [[unlikely]]
      return count;
    neighbors_.NoteUse(*entry);
    entry->WakePeer();
    return count;
  }

  size_t SendFar(std::span<const TxPacket> packets) {
    size_t count = 0;
    while (count != packets.size() && !IsNearRoute(packets[count].to)) ++count;
    inner().Send(packets.first(count));
    socket_used_at_ = latest_poll_->load(std::memory_order_relaxed);
    next_chore_ = {};
    return count;
  }

  [[gnu::always_inline]] RxBurst ReceiveNear(Instant now) {
    const RxBurst burst = reader_->Receive(neighbors_, counters_);
    if (!burst.packets.empty()) {
      near_used_at_ = now;
      AcquireFromOtherThreads();
    }
    return burst;
  }

  // What is near goes first, but never twice in a row, so that neither kind starves.
  [[gnu::noinline]] RxBurst ReceiveWithChores(Instant now) {
    if (std::exchange(has_slept_, false)) [[unlikely]] {
      neighbors_.OnAwake();
      next_events_ = {};
    }
    next_chore_ = {};
    if (!neighbors_.hot().empty() && !std::exchange(near_went_first_, false)) {
      RxBurst burst = ReceiveNear(now);
      near_went_first_ = !burst.packets.empty();
      burst.drained = false;
      if (near_went_first_) return burst;
    }
    if (now >= next_events_) [[unlikely]]
      TakeEvents(now);
    if (neighbors_.has_more_events()) [[unlikely]] {
      next_events_ = {};
      RxBurst burst = inner().Receive();
      burst.drained = false;
      return burst;
    }
    if (neighbors_.hot().empty()) return inner().Receive();

    RxBurst burst = inner().Receive();
    if (!burst.packets.empty() || !burst.drained) {
      socket_used_at_ = now;
      burst.drained = burst.drained && !neighbors_.HasHotDatagram();
      return burst;
    }
    if (now - near_used_at_ < kNearStaysBusy) {
      const bool socket_is_busy = now - socket_used_at_ < kSocketStaysBusy;
      next_chore_ =
          std::min(now + (socket_is_busy ? Duration(1) : kBetweenSocketReads), next_events_);
    }
    return ReceiveNear(now);
  }

  void TakeEvents(Instant now) {
    const size_t servers = neighbors_.server_count();
    if (neighbors_.may_have_events() && neighbors_.TakeEvents())
      on_closed_(neighbors_.server_count() != servers);
    if (now >= next_parking_) {
      next_parking_ = now + kBetweenOtherChecks;
      neighbors_.ParkIdle();
    }
    next_events_ = now + (neighbors_.has_parked() ? kBetweenDoorbellChecks : kBetweenOtherChecks);
  }

  const std::atomic<Instant>* latest_poll_ = nullptr;
  // Until this time only the rings need reading. Zero while they are not busy.
  Instant next_chore_{};
  Instant near_used_at_{};
  size_t spare_count_ = 0;

  const bool is_required_;
  const uint16_t own_port_;
  Neighbors neighbors_;
  std::optional<shm::BurstReader> reader_;
  std::optional<NearOffer::Id> id_;
  OnClosed on_closed_;
  BounceSink* bounce_sink_ = nullptr;
  TransportCounters counters_;
  Instant socket_used_at_{};
  Instant next_events_{};
  Instant next_parking_{};
  bool has_slept_ = false;
  bool near_went_first_ = false;
  std::array<TxBuffer, kMaxHeldBuffers> spare_buffers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> WithSharedMemory(std::unique_ptr<Transport> udp,
                                                            SharedMemoryUse use) {
  auto transport = std::make_unique<ShmTransport>(std::move(udp), use.is_required);
  if (use.listens && !transport->Listen() && use.is_required)
    return absl::UnavailableError("shared memory needs a Unix socket, which the system refuses");
  return transport;
}

}  // namespace flit::internal
