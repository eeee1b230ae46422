// Sockets with new ports, for sessions that get no answer on the endpoint's own. A NAT remembers
// where it sent a port's packets for as long as they keep coming, even if that server is gone.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "flit/base/descriptor.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_receiver.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {

// A socket serves new handshakes for a second, and closes once nothing arrives on it any more. A
// route to a closed one falls back to the main socket.
class SpareSockets {
 public:
  SpareSockets(const UdpSocket& main, TransportCounters& counters)
      : main_(main), counters_(counters) {}

  bool empty() const { return open_ == 0; }

  // As Transport::FromAnotherPort().
  std::optional<Route> Detour(Route route, Instant now);
  // The descriptor of the route's spare socket, or -1.
  int SocketFor(const Route& route) const;

  // Its packets cannot be pinned.
  RxBurst Receive(Instant now);
  bool HasPackets() const;
  Duration AgeOfOldestDatagram() const;
  // Readable whenever one of the sockets is. -1 until the first has been opened.
  int descriptor() const { return epoll_.get(); }

  void CloseInChild();

 private:
  struct Spare {
    Spare(UdpSocket opened, DatagramMemory memory, SpareSockets& owner, Instant now);

    UdpSocket socket;
    UdpReceiver receiver;
    Instant closes_at;
    uint64_t datagrams = 0;
  };

  void OpenAnother(Instant now);

  const UdpSocket& main_;
  TransportCounters& counters_;
  std::array<std::unique_ptr<Spare>, kLastSpareSocket> spares_;
  size_t open_ = 0;
  size_t newest_ = 0;
  Instant next_opening_{};
  UniqueFd epoll_;
};

}  // namespace flit::internal
