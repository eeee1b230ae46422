#include "flit/transport/verbs/verbs_transport.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "flit/base/fork.h"
#include "flit/transport/address.h"
#include "flit/transport/registry.h"
#include "flit/transport/verbs/rc_queue.h"

namespace flit::internal::verbs {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Only polling finds an unsignaled send that failed, and that costs as much as an empty receive.
constexpr uint32_t kEmptyReceivesPerReap = 16;
constexpr Duration kRestartRetry = milliseconds(100);

TransportProperties PropertiesOf(const Device& device) {
  const Choice& choice = device.choice();
  // The queue counts packets, not bytes, and a peer's MTU may be smaller than ours.
  const uint32_t budget = Receiver::kLeastPosted * std::min(choice.mtu, 1024U);
  TransportProperties properties = {
      .max_packet = choice.mtu,
      // Below this, a second read by the device costs more than the copy, and ends the packet.
      .gather_threshold = std::min(choice.mtu / 2, 512U),
      .flush_frames = 16,
      .flush_bytes = 32 * 1024,
      // 100 Gb/s for 20 microseconds.
      .session_credit = std::min(256U * 1024, budget / 2),
      .receive_budget = budget,
      // A sleeping peer wakes by an interrupt, which the device may delay.
      .timing_noise = microseconds(20),
      .receives_per_spin = 16,
      .rdma = device.has_windows(),
  };
  if (choice.software) {
    // Kernel threads move the packets, and wait for a core like any other: a tick is 4 ms.
    properties.session_credit = 32 * choice.mtu;
    properties.min_loss_timeout = milliseconds(5);
    properties.timing_noise = milliseconds(5);
  }
  return properties;
}

bool IsLoopback(const Route& local) {
  const std::string address = FormatRoute(local);
  return address.starts_with("127.") || address.starts_with("[::1]");
}

class Factory final : public TransportFactory {
 public:
  explicit Factory(std::shared_ptr<Adapter> adapter) : adapter_(std::move(adapter)) {}

  absl::StatusOr<std::unique_ptr<Transport>> Open(std::string_view address) override {
    if (fork_.inherited()) {
      return absl::FailedPreconditionError(
          "this verbs transport was registered before fork(); register another in the child");
    }
    return VerbsTransport::Open(adapter_, address);
  }

 private:
  const std::shared_ptr<Adapter> adapter_;
  ForkWatch fork_;
};

}  // namespace

struct VerbsTransport::Parts {
  UdpSocket socket;
  WakeSignal wake;
  WakeSignal attention;
  BufferArray send_memory;
  ReceiveBuffers::Owner receive_buffers;
  QueuePair pair;
  Owned<ibv_comp_channel> rc_events;
  bool loopback;
};

absl::StatusOr<std::unique_ptr<VerbsTransport>> VerbsTransport::Open(
    std::shared_ptr<Adapter> adapter, std::string_view address) {
  const std::shared_ptr<Device> device = adapter->device;
  absl::StatusOr<UdpSocket> socket = OpenUdpSocket(
      address,
      {.segmentation_offload = false, .receive_offload = false, .socket_buffer_bytes = 1 << 20});
  if (!socket.ok()) return socket.status();
  absl::StatusOr<WakeSignal> wake = WakeSignal::Create();
  if (!wake.ok()) return wake.status();
  absl::StatusOr<WakeSignal> attention = WakeSignal::Create();
  if (!attention.ok()) return attention.status();
  auto send_memory = BufferArray::Create(device, Sender::kBuffers, device->choice().mtu);
  if (!send_memory.ok()) return send_memory.status();
  auto receive_buffers = ReceiveBuffers::Create(device, LargestArrival(*device));
  if (!receive_buffers.ok()) return receive_buffers.status();
  const std::array<uint64_t, 2> secret = {RandomNumber(), RandomNumber()};
  auto pair = QueuePair::Create(*device, MakeQueueKey(PortOf(socket->local), secret[0]));
  if (!pair.ok()) return pair.status();
  auto rc_events = device->CreateCompletionChannel();
  if (!rc_events.ok()) return rc_events.status();

  const bool loopback = IsLoopback(socket->local);
  std::unique_ptr<VerbsTransport> transport(new VerbsTransport(
      std::move(adapter),
      {*std::move(socket), *std::move(wake), *std::move(attention), *std::move(send_memory),
       *std::move(receive_buffers), *std::move(pair), *std::move(rc_events), loopback}));
  if (transport->failed()) return absl::UnavailableError("cannot fill the receive queue");
  if (absl::Status status = transport->exchange_.Start(secret[1]); !status.ok()) return status;
  return transport;
}

VerbsTransport::VerbsTransport(std::shared_ptr<Adapter> adapter, Parts parts)
    : adapter_(std::move(adapter)),
      properties_(PropertiesOf(*adapter_->device)),
      wake_(std::move(parts.wake)),
      attention_(std::make_shared<WakeSignal>(std::move(parts.attention))),
      send_memory_(std::move(parts.send_memory)),
      receive_buffers_(std::move(parts.receive_buffers)),
      pair_(std::move(parts.pair)),
      rc_port_(*adapter_, std::move(parts.rc_events), attention_),
      exchange_(*adapter_, std::move(parts.socket), pair_.number(), pair_.key()),
      sender_(*adapter_, pair_, send_memory_, attention_, counters_),
      // The whole fabric can reach a queue pair. So a listener on loopback takes packets only from
      // peers that asked at its UDP port, which only this machine can do.
      receiver_(*adapter_->device, pair_, *receive_buffers_,
                parts.loopback ? Receiver::Filter([this](const QueueAddress& from) {
                  return exchange_.AddressOf(from).has_value();
                })
                               : nullptr,
                counters_) {}

VerbsTransport::~VerbsTransport() { sender_.Drain(); }

TransportCounters VerbsTransport::counters() const {
  TransportCounters counters = counters_;
  counters.receive_drops += exchange_.strays();
  return counters;
}

absl::StatusOr<std::optional<Route>> VerbsTransport::Resolve(std::string_view address) {
  if (removed_) return absl::UnavailableError(adapter_->device->choice().device + " was removed");
  const absl::StatusOr<std::optional<QueueAddress>> peer =
      exchange_.Ask(address, Instant::clock::now());
  if (!peer.ok()) return peer.status();
  if (!peer->has_value()) return std::optional<Route>();
  const absl::StatusOr<SharedHandle> handle = adapter_->handles->Find((*peer)->host);
  if (!handle.ok()) return handle.status();
  return *handle != nullptr ? std::optional((*peer)->ToRoute()) : std::nullopt;
}

bool VerbsTransport::WasReplaced(std::string_view address, const Route& route) {
  const absl::StatusOr<std::optional<QueueAddress>> latest =
      exchange_.Ask(address, Instant::clock::now());
  const QueueAddress known = QueueAddress::From(route);
  // Another GID proves nothing: a name may stand for several hosts.
  return latest.ok() && latest->has_value() && (*latest)->host.gid == known.host.gid &&
         **latest != known;
}

std::string VerbsTransport::Describe(const Route& route) const {
  const QueueAddress peer = QueueAddress::From(route);
  if (const std::optional<Route> address = exchange_.AddressOf(peer)) return FormatRoute(*address);
  return FormatHostPort({peer.host.gid.ToString(), peer.port()});
}

absl::StatusOr<std::unique_ptr<Registration>> VerbsTransport::Register(
    std::span<std::byte> memory) {
  auto registered = RegisteredMemory::Create(adapter_->device, memory);
  // Memory that cannot be pinned is copied from.
  if (absl::IsUnimplemented(registered.status())) return nullptr;
  return registered;
}

absl::StatusOr<std::unique_ptr<RdmaQueue>> VerbsTransport::OpenRdmaQueue(const Route& peer) {
  return RcQueue::Open(rc_port_, QueueAddress::From(peer).host);
}

size_t VerbsTransport::Acquire(std::span<TxBuffer> buffers) {
  const size_t count = sender_.Acquire(buffers);
  RestartIfFailed();
  return count;
}

void VerbsTransport::Send(std::span<const TxPacket> packets) {
  sender_.Send(packets);
  RestartIfFailed();
}

size_t VerbsTransport::Reclaim(bool force) {
  const size_t unfinished = sender_.Reclaim(force);
  RestartIfFailed();
  return unfinished;
}

RxBurst VerbsTransport::Receive() {
  // A caller that has taken the descriptor may wait on it after any Receive(), so keep it armed.
  const bool watched = epoll_.valid();
  if (watched) [[unlikely]]
    TakeSignals();
  if (sender_.has_parked_packets()) [[unlikely]]
    sender_.SendParked();
  const RxBurst burst = receiver_.Receive();
  if (burst.packets.empty() && (++empty_receives_ % kEmptyReceivesPerReap == 0 || watched)) {
    sender_.Reap();
  }
  RestartIfFailed();
  if (watched && !burst.drained) [[unlikely]]
    attention_->Raise();
  return burst;
}

void VerbsTransport::Wait(Instant until) {
  if (sender_.has_parked_packets()) sender_.SendParked();
  sender_.Reap();
  // Arming signals only later packets, so look once more afterwards.
  pair_.Arm();
  if (receiver_.HasCompletions()) {
    if (epoll_.valid()) attention_->Raise();
    return;
  }
  RestartIfFailed();
  std::array<pollfd, 4> descriptors = {{{removed_ ? -1 : pair_.event_fd(), POLLIN},
                                        {attention_->fd(), POLLIN},
                                        {removed_ ? -1 : rc_port_.event_fd(), POLLIN},
                                        {wake_.fd(), POLLIN}}};
  WaitForAny(descriptors, failed() ? std::min(until, next_restart_) : until);
  NoteRemoval(descriptors[0]);
  if (epoll_.valid()) return;  // The descriptor stays readable until Receive().
  if (descriptors[0].revents != 0) pair_.TakeEvents();
  if (descriptors[1].revents != 0) attention_->Clear();
  if (descriptors[2].revents != 0) rc_port_.TakeEvents();
  if (sender_.has_parked_packets()) sender_.SendParked();
}

// Made on demand, because from then on every Receive() makes a system call.
int VerbsTransport::Descriptor() {
  if (epoll_.valid()) return epoll_.get();
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  for (const int fd : {pair_.event_fd(), attention_->fd(), rc_port_.event_fd(), wake_.fd()}) {
    epoll_event event = {.events = EPOLLIN};
    if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) != 0) return -1;
  }
  epoll_ = std::move(epoll);
  pair_.Arm();
  if (receiver_.HasCompletions()) attention_->Raise();
  return epoll_.get();
}

void VerbsTransport::TakeSignals() {
  std::array<pollfd, 3> descriptors = {
      {{pair_.event_fd(), POLLIN}, {attention_->fd(), POLLIN}, {rc_port_.event_fd(), POLLIN}}};
  poll(descriptors.data(), descriptors.size(), 0);
  NoteRemoval(descriptors[0]);
  if (descriptors[0].revents != 0) pair_.TakeEvents();
  if (descriptors[1].revents != 0) attention_->Clear();
  if (descriptors[2].revents != 0) rc_port_.TakeEvents();
  pair_.Arm();
}

// The kernel leaves a removed device's channel ready for ever, which would end every sleep.
void VerbsTransport::NoteRemoval(const pollfd& channel) {
  if ((channel.revents & POLLERR) == 0 || std::exchange(removed_, true)) return;
  if (!epoll_.valid()) return;
  for (const int fd : {channel.fd, rc_port_.event_fd()}) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  }
}

void VerbsTransport::Restart() {
  sender_.Fail();
  if (Instant::clock::now() < next_restart_) return;
  if (!pair_.Restart().ok()) {
    next_restart_ = Instant::clock::now() + kRestartRetry;
    return;
  }
  ++restarts_;
  exchange_.SetQueueNumber(pair_.number());
  sender_.OnRestart();
  receiver_.OnRestart();
}

std::shared_ptr<TransportFactory> VerbsFactory(std::shared_ptr<Adapter> adapter) {
  return std::make_shared<Factory>(std::move(adapter));
}

}  // namespace flit::internal::verbs

absl::Status flit::RegisterVerbs(const VerbsOptions& options) {
  if (absl::Status free = internal::CheckTransportName(options.name); !free.ok()) return free;
  auto adapter = internal::verbs::Adapter::Open(options);
  if (!adapter.ok()) return adapter.status();
  return internal::RegisterTransport(options.name,
                                     internal::verbs::VerbsFactory(*std::move(adapter)));
}
