// Opens and tunes a kernel UDP socket.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/transport.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::internal {

// What IPv4's length field leaves after the IP and UDP headers.
inline constexpr uint32_t kMaxDatagram = 65507;

// Reading or writing ECN bits takes a dearer system call, which only datagrams of this size repay.
inline constexpr uint32_t kSmallestWithEcn = 1024;

// A bound, non-blocking socket, and what the kernel granted it.
struct UdpSocket {
  UniqueFd fd;
  Route local;
  UdpFeatures features;
  // It listens on every address, so the kernel says which one each datagram was sent to.
  bool tells_address_called = false;
  bool reaches_ipv4 = false;
  bool reaches_ipv6 = false;
  bool segmentation_offload = false;
  bool may_coalesce = false;  // UdpReceiver turns GRO on when it would help.
  // In the kernel's accounting, which charges each packet for its whole buffer.
  uint32_t receive_buffer_bytes = 0;
  bool is_shared = false;             // Other sockets of this process are bound to the same port.
  BounceSink* bounce_sink = nullptr;  // Set by AskForBounces.
  // The kernel tells of queued errors by failing whichever call on the socket comes next. Whoever
  // makes that call sets this, and UdpReceiver reads the errors.
  bool may_have_errors = false;
};

// Binds as TransportFactory::Open() says. Blocks if the host is a name.
absl::StatusOr<UdpSocket> OpenUdpSocket(std::string_view address, const UdpFeatures& features);

// Opens a socket for each member on one port, and has the kernel choose among them by `sharing`.
absl::StatusOr<std::vector<UdpSocket>> OpenSharedUdpSockets(std::string_view address,
                                                            const UdpFeatures& features,
                                                            const PortSharing& sharing);

// Opens another socket on the same address, with a port of its own.
absl::StatusOr<UdpSocket> OpenSibling(const UdpSocket& socket);

// Puts a new socket in place of this one, with the same descriptor and port. What the old one has
// queued for sending still leaves; what it has received and not been read is lost.
absl::Status Renew(UdpSocket& socket);

// Has the kernel report each datagram's ECN bits.
void AskForMarks(const UdpSocket& socket);

// Has the kernel queue ICMP errors for the socket, unless `sink` is null.
void AskForBounces(UdpSocket& socket, BounceSink* sink);

// Takes one queued error, and tells the sink if it is a bounce. Returns false if there was none.
bool TakeError(const UdpSocket& socket);

// The bytes that count against the socket's send buffer now.
int UnsentBytes(const UdpSocket& socket);

// The largest datagram that the kernel's route to `route` carries, or nullopt if it has none.
std::optional<uint32_t> RouteDatagramLimit(const UdpSocket& socket, const Route& route);

// How long ago the kernel received the first datagram in the queue. Zero if there is none, and for
// those that came before the first such question, which is what makes the kernel stamp them.
Duration AgeOfOldestDatagram(UdpSocket& socket);

}  // namespace flit::internal
