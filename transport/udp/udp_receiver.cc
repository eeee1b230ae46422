#include "flit/transport/udp/udp_receiver.h"

#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace flit::internal {
namespace {

// The most datagrams that any kernel coalesces into one message.
constexpr size_t kMaxSegments = 128;

// Large messages are read a few at a time, so that they are still in cache when they are handled.
constexpr size_t kLargeMessage = size_t{16} * 1024;
constexpr size_t kLargeBatch = 2;

// The size of each datagram but the last, in a message of `size` bytes.
size_t SegmentSize(const msghdr& header, size_t size) {
  const cmsghdr* const control = CMSG_FIRSTHDR(&header);
  if (control == nullptr || control->cmsg_level != SOL_UDP || control->cmsg_type != UDP_GRO) {
    return size;
  }
  int segment = 0;
  std::memcpy(&segment, CMSG_DATA(control), sizeof(segment));
  return segment > 0 ? segment : size;
}

}  // namespace

UdpReceiver::UdpReceiver(int fd, ReceivePool::Owner pool, TransportCounters& counters)
    : fd_(fd), pool_(std::move(pool)), counters_(counters) {
  packets_.reserve(kMaxMessages * kMaxSegments);
  for (size_t i = 0; i < kMaxMessages; ++i) Arm(i, pool_->Take());
}

RxBurst UdpReceiver::Receive() {
  for (size_t i = 0; i < filled_; ++i) {
    ReceivePool::Buffer* const buffer = slots_[i].buffer;
    Arm(i, buffer->pinned() ? pool_->Exchange(buffer) : buffer);
  }
  filled_ = Read();
  if (filled_ == 0) {
    batch_ = 1;
    return {};
  }

  const bool drained = filled_ < batch_;
  batch_ = messages_[filled_ - 1].msg_len >= kLargeMessage ? kLargeBatch : kMaxMessages;
  packets_.clear();
  for (size_t i = 0; i < filled_; ++i) Split(i);
  return {.packets = packets_, .drained = drained, .pinnable = pool_->HasSpare(filled_)};
}

PacketPin UdpReceiver::Pin(const RxPacket& packet) {
  return pool_->Pin(static_cast<ReceivePool::Buffer*>(packet.handle));
}

size_t UdpReceiver::Read() {
  if (batch_ > 1)
    return std::max(recvmmsg(fd_, messages_.data(), batch_, MSG_DONTWAIT, nullptr), 0);
  const ssize_t size = recvmsg(fd_, &messages_[0].msg_hdr, MSG_DONTWAIT);
  if (size < 0) return 0;
  messages_[0].msg_len = size;
  return 1;
}

void UdpReceiver::Arm(size_t index, ReceivePool::Buffer* buffer) {
  Slot& slot = slots_[index];
  slot.buffer = buffer;
  slot.vector = {buffer->data, DatagramMemory::kBufferBytes};
  messages_[index].msg_hdr = {.msg_name = &slot.from,
                              .msg_namelen = sizeof(slot.from),
                              .msg_iov = &slot.vector,
                              .msg_iovlen = 1,
                              .msg_control = slot.control.data(),
                              .msg_controllen = slot.control.size()};
}

void UdpReceiver::Split(size_t index) {
  const Slot& slot = slots_[index];
  const msghdr& header = messages_[index].msg_hdr;
  const size_t size = messages_[index].msg_len;
  const size_t segment = SegmentSize(header, size);
  if (size == 0 || (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) {
    ++counters_.receive_drops;
    return;
  }
  for (size_t offset = 0; offset < size; offset += segment) {
    packets_.push_back({.bytes = {slot.buffer->data + offset, std::min(segment, size - offset)},
                        .handle = slot.buffer,
                        .from = slot.from});
  }
}

}  // namespace flit::internal
