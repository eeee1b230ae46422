// Writes bursts to a socket in as few system calls as it can. A run of equal packets to one route
// goes down the kernel's stack as one message (GSO). No tail is read after Send() returns.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "flit/transport/transport.h"
#include "flit/transport/udp/control_messages.h"
#include "flit/transport/udp/datagram_memory.h"
#include "flit/transport/udp/full_run_check.h"
#include "flit/transport/udp/spare_sockets.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {

class UdpSender {
 public:
  // Acquire() gives nothing while there is a backlog, so the backlog needs no extra buffers.
  static constexpr size_t kBuffers = Transport::kMaxHeldBuffers;

  // `memory` has kBuffers buffers.
  UdpSender(UdpSocket& socket, const SpareSockets& spares, DatagramMemory memory,
            TransportCounters& counters);

  size_t Acquire(std::span<TxBuffer> buffers);
  void Send(std::span<const TxPacket> packets);

  // Whether packets are waiting for room in the socket's buffer.
  bool backed_up() const { return !backlog_.empty(); }
  // Returns whether any of them left.
  bool RetryBacklog();

 private:
  // The packets that one message carries.
  struct Run {
    size_t first = 0;
    size_t count = 0;
    ControlSpace control;
  };

  // Returns how many leading packets it has sent or dropped; the socket has no room for the next.
  size_t Transmit(std::span<const TxPacket> packets);
  size_t TransmitOn(int fd, std::span<const TxPacket> packets, bool coalesce);
  void BounceIfUnroutable(const TxPacket& packet, int error) const;
  bool TransmitOne(const TxPacket& packet);
  // Describes `packets` in messages_, and returns how many messages that took.
  size_t BuildMessages(std::span<const TxPacket> packets, bool coalesce);
  void Defer(const TxPacket& packet);
  void Recycle(std::span<const TxPacket> packets);

  const int fd_;
  UdpSocket& socket_;
  const SpareSockets& spares_;
  const socklen_t address_size_;
  bool segmentation_offload_;
  FullRunCheck full_runs_;
  DatagramMemory memory_;
  TransportCounters& counters_;
  std::vector<std::byte*> free_;  // The most recently used is last.
  std::vector<TxPacket> backlog_;
  std::array<Run, kBuffers> runs_;
  std::array<mmsghdr, kBuffers> messages_{};
  std::array<iovec, 2 * kBuffers> vectors_{};
};

}  // namespace flit::internal
