#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <vector>

#include "flit/transport/transport.h"
#include "flit/transport/udp/receive_pool.h"

namespace flit::internal {

// Reads bursts from a socket, and splits what the kernel has coalesced (GRO) back into datagrams.
class UdpReceiver {
 public:
  UdpReceiver(int fd, ReceivePool::Owner pool, TransportCounters& counters);
  UdpReceiver(const UdpReceiver&) = delete;
  UdpReceiver& operator=(const UdpReceiver&) = delete;

  RxBurst Receive();
  PacketPin Pin(const RxPacket& packet);

 private:
  static constexpr size_t kMaxMessages = 32;

  // Where one message lands.
  struct Slot {
    ReceivePool::Buffer* buffer = nullptr;
    iovec vector{};
    Route from;
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  };

  // Returns how many messages it has filled.
  size_t Read();
  void Arm(size_t index, ReceivePool::Buffer* buffer);
  void Split(size_t index);

  const int fd_;
  ReceivePool::Owner pool_;
  TransportCounters& counters_;
  std::array<Slot, kMaxMessages> slots_;
  std::array<mmsghdr, kMaxMessages> messages_{};
  size_t filled_ = 0;
  // How many messages to ask for. A packet that ends an idle spell is most likely alone, and
  // looking for a second one would add nearly a tenth to its round trip.
  size_t batch_ = 1;
  std::vector<RxPacket> packets_;
};

}  // namespace flit::internal
