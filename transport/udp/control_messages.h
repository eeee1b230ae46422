// Reads and writes the control messages that go beside a datagram: the size of offloaded segments,
// the ECN bits, and the local address.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flit/transport/transport.h"

namespace flit::internal {

// Room for all that one datagram can have.
struct alignas(cmsghdr) ControlSpace {
  std::array<std::byte, 3 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(in_pktinfo)) +
                            CMSG_SPACE(sizeof(in6_pktinfo))>
      bytes{};
};

struct ReceivedControl {
  size_t segment = 0;  // The size of each coalesced datagram but the last. Zero: there is one.
  bool marked = false;
};

// Also makes `from` a route that answers from the address that was called, if `header` names it.
ReceivedControl ReadControl(msghdr& header, Route& from);

// These append to the control messages that `header` has in `space`.
void AddSegmentSize(msghdr& header, ControlSpace& space, uint16_t size);
void AddEcnCapable(msghdr& header, ControlSpace& space, const Route& to);
void AddSourceIfNamed(msghdr& header, ControlSpace& space, const Route& to);

}  // namespace flit::internal
