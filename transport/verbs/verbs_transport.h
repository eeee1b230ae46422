// One endpoint's Transport: datagrams on an unreliable-datagram (UD) queue pair, and reliable
// connections (RC) on demand. It joins the parts, sleeps, and restarts the UD pair after an error.
#pragma once

#include <memory>

#include "flit/base/descriptor.h"
#include "flit/transport/transport.h"
#include "flit/transport/verbs/adapter/adapter.h"
#include "flit/transport/verbs/datagrams/queue_pair.h"
#include "flit/transport/verbs/datagrams/receiver.h"
#include "flit/transport/verbs/datagrams/sender.h"
#include "flit/transport/verbs/exchange/exchange.h"
#include "flit/transport/verbs/rc_port.h"

namespace flit::internal::verbs {

class VerbsTransport final : public Transport {
 public:
  static absl::StatusOr<std::unique_ptr<VerbsTransport>> Open(std::shared_ptr<Adapter> adapter,
                                                              std::string_view address);
  ~VerbsTransport() override;

  const TransportProperties& properties() const override { return properties_; }
  TransportCounters counters() const override;
  std::string LocalAddress() const override { return exchange_.LocalAddress(); }
  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override;
  bool WasReplaced(std::string_view address, const Route& route) override;
  std::string Describe(const Route& route) const override;
  absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> memory) override;
  absl::StatusOr<std::unique_ptr<RdmaQueue>> OpenRdmaQueue(const Route& peer) override;
  size_t Acquire(std::span<TxBuffer> buffers) override;
  void Send(std::span<const TxPacket> packets) override;
  size_t Reclaim(bool force) override;
  RxBurst Receive() override;
  PacketPin Pin(const RxPacket& packet) override { return receiver_.Pin(packet); }
  void Wait(Instant until) override;
  void Wake() override { wake_.Raise(); }
  void ClearWake() override { wake_.Clear(); }
  int Descriptor() override;

  const QueuePair& queue_pair() const { return pair_; }
  const RcPort& rc_port() const { return rc_port_; }
  uint32_t outstanding_sends() const { return sender_.outstanding(); }
  uint64_t restarts() const { return restarts_; }

 private:
  struct Parts;

  VerbsTransport(std::shared_ptr<Adapter> adapter, Parts parts);

  bool failed() const { return sender_.failed() || receiver_.failed(); }
  void RestartIfFailed() {
    if (failed()) [[unlikely]]
      Restart();
  }
  void Restart();
  void TakeSignals();
  void NoteRemoval(const pollfd& channel);

  // The order of these members destroys the queue pair before the memory that it uses.
  const std::shared_ptr<Adapter> adapter_;
  const TransportProperties properties_;
  TransportCounters counters_;
  WakeSignal wake_;
  // Raised when Receive() has work that no completion will announce.
  const std::shared_ptr<WakeSignal> attention_;
  BufferArray send_memory_;
  const ReceiveBuffers::Owner receive_buffers_;
  QueuePair pair_;
  RcPort rc_port_;
  Exchange exchange_;
  Sender sender_;
  Receiver receiver_;
  UniqueFd epoll_;
  bool removed_ = false;
  uint32_t empty_receives_ = 0;
  uint64_t restarts_ = 0;
  Instant next_restart_ = Instant::min();
};

// Opens transports in the calling process only.
std::shared_ptr<TransportFactory> VerbsFactory(std::shared_ptr<Adapter> adapter);

}  // namespace flit::internal::verbs
