// Reads bursts from a socket, and splits what the kernel has coalesced (GRO) back into datagrams.
// While datagrams come one at a time it reads them so, which takes a tenth off the round trip.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <vector>

#include "flit/transport/transport.h"
#include "flit/transport/udp/control_messages.h"
#include "flit/transport/udp/receive_pool.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {

class UdpReceiver {
 public:
  UdpReceiver(UdpSocket& socket, ReceivePool::Owner pool, TransportCounters& counters);
  UdpReceiver(const UdpReceiver&) = delete;
  UdpReceiver& operator=(const UdpReceiver&) = delete;

  RxBurst Receive();
  PacketPin Pin(const RxPacket& packet);
  void ExpectPieces() { expects_pieces_ = true; }
  // Call when the socket has been renewed, and so has lost the options that this has set.
  void OnRenewal();

 private:
  static constexpr size_t kMaxMessages = 32;

  // Where one message lands.
  struct Slot {
    ReceivePool::Buffer* buffer = nullptr;
    iovec vector{};
    Route from;
    ControlSpace control;
  };

  void Arm(size_t index, ReceivePool::Buffer* buffer);
  size_t ReadOne();
  void TakeErrors();
  void ChooseBatch();
  void CoalesceIfUseful();
  void Split(size_t index);

  UdpSocket& socket_;
  const int fd_;
  ReceivePool::Owner pool_;
  TransportCounters& counters_;
  std::array<Slot, kMaxMessages> slots_;
  std::array<mmsghdr, kMaxMessages> messages_{};
  size_t filled_ = 0;
  size_t batch_ = kMaxMessages;
  // When batching, how many reads in a row found one datagram. Otherwise, how many found any.
  size_t streak_ = 0;
  bool may_coalesce_;
  bool coalescing_ = false;
  bool expects_pieces_ = false;
  bool asked_for_marks_ = false;
  uint32_t reads_that_want_marks_ = 0;
  std::vector<RxPacket> packets_;
};

}  // namespace flit::internal
