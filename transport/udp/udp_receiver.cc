#include "flit/transport/udp/udp_receiver.h"

#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "flit/transport/udp/socket_address.h"

namespace flit::internal {
namespace {

// The most datagrams that any kernel coalesces into one message.
constexpr size_t kMaxGroSegments = 128;

// Large messages are read a few at a time, so that they are still in cache when they are handled.
constexpr size_t kLargeMessage = size_t{16} * 1024;
constexpr size_t kLargeBatch = 2;

constexpr size_t kLoneReadsBeforeSingles = 16;
constexpr size_t kBackToBackReadsBeforeBatches = 3;
// This many equal datagrams in a row from one sender suggest that it uses GSO.
constexpr size_t kRunBeforeCoalescing = 4;
// After a datagram that could have had a mark, this many single reads look for one.
constexpr uint32_t kReadsThatWantMarks = 8;

}  // namespace

UdpReceiver::UdpReceiver(UdpSocket& socket, ReceivePool::Owner pool, TransportCounters& counters)
    : socket_(socket),
      fd_(socket.fd.get()),
      pool_(std::move(pool)),
      counters_(counters),
      may_coalesce_(socket.may_coalesce) {
  packets_.reserve(kMaxMessages * kMaxGroSegments);
  for (size_t i = 0; i < kMaxMessages; ++i) Arm(i, pool_->Take());
}

RxBurst UdpReceiver::Receive() {
  if (socket_.may_have_errors) [[unlikely]]
    TakeErrors();
  for (size_t i = 0; i < filled_; ++i) {
    ReceivePool::Buffer* const buffer = slots_[i].buffer;
    Arm(i, buffer->pinned() ? pool_->Exchange(buffer) : buffer);
  }
  filled_ = batch_ == 1
                ? ReadOne()
                : std::max(recvmmsg(fd_, messages_.data(), batch_, MSG_DONTWAIT, nullptr), 0);
  if (filled_ == 0) {
    if (batch_ == 1) streak_ = 0;
    if (errno == EAGAIN) [[likely]]
      return {};
    // The error may have come ahead of datagrams, so the socket does not count as drained.
    TakeErrors();
    return {.drained = false};
  }

  const bool drained = filled_ < batch_;
  ChooseBatch();
  if (may_coalesce_ && filled_ >= kRunBeforeCoalescing) CoalesceIfUseful();
  packets_.clear();
  for (size_t i = 0; i < filled_; ++i) Split(i);
  return {.packets = packets_, .drained = drained, .pinnable = pool_->HasSpare(filled_)};
}

[[gnu::cold]] void UdpReceiver::TakeErrors() {
  for (size_t i = 0; i < kMaxMessages; ++i) {
    socket_.may_have_errors = TakeError(socket_);
    if (!socket_.may_have_errors) break;
  }
}

size_t UdpReceiver::ReadOne() {
  msghdr& header = messages_[0].msg_hdr;
  // Only recvmsg() gives control messages. No datagram outgrows the buffer.
  const bool wants_control =
      coalescing_ || socket_.tells_address_called || reads_that_want_marks_ != 0;
  const ssize_t size =
      wants_control ? recvmsg(fd_, &header, MSG_DONTWAIT)
                    : recvfrom(fd_, header.msg_iov->iov_base, header.msg_iov->iov_len, MSG_DONTWAIT,
                               static_cast<sockaddr*>(header.msg_name), &header.msg_namelen);
  if (size < 0) return 0;
  if (!wants_control) header.msg_controllen = 0;
  if (reads_that_want_marks_ != 0) --reads_that_want_marks_;
  messages_[0].msg_len = size;
  return 1;
}

void UdpReceiver::ChooseBatch() {
  const bool single = batch_ == 1;
  streak_ = filled_ == 1 ? streak_ + 1 : 0;
  if (messages_[filled_ - 1].msg_len >= kLargeMessage) {
    batch_ = kLargeBatch;
    streak_ = 0;
  } else if (streak_ == (single ? kBackToBackReadsBeforeBatches : kLoneReadsBeforeSingles)) {
    batch_ = single ? kMaxMessages : 1;
    streak_ = 0;
  } else if (!single) {
    batch_ = kMaxMessages;
  }
}

// Turns GRO on permanently. Were it turned off, the kernel would not mark what it had coalesced.
void UdpReceiver::CoalesceIfUseful() {
  for (size_t i = 1; i < kRunBeforeCoalescing; ++i) {
    const size_t last = filled_ - 1;
    if (messages_[last - i].msg_len != messages_[last].msg_len ||
        std::memcmp(&slots_[last - i].from, &slots_[last].from, sizeof(sockaddr_in6)) != 0) {
      return;
    }
  }
  const int on = 1;
  coalescing_ = setsockopt(fd_, SOL_UDP, UDP_GRO, &on, sizeof(on)) == 0;
  may_coalesce_ = false;
}

void UdpReceiver::OnRenewal() {
  may_coalesce_ = socket_.may_coalesce;
  coalescing_ = asked_for_marks_ = false;
}

PacketPin UdpReceiver::Pin(const RxPacket& packet) {
  return pool_->Pin(static_cast<ReceivePool::Buffer*>(packet.handle));
}

void UdpReceiver::Arm(size_t index, ReceivePool::Buffer* buffer) {
  Slot& slot = slots_[index];
  slot.buffer = buffer;
  slot.vector = {buffer->data, DatagramMemory::kBufferBytes};
  messages_[index].msg_hdr = {.msg_name = &slot.from,
                              .msg_namelen = sizeof(slot.from),
                              .msg_iov = &slot.vector,
                              .msg_iovlen = 1,
                              .msg_control = slot.control.bytes.data(),
                              .msg_controllen = slot.control.bytes.size()};
}

void UdpReceiver::Split(size_t index) {
  Slot& slot = slots_[index];
  msghdr& header = messages_[index].msg_hdr;
  const size_t size = messages_[index].msg_len;
  if (size == 0 || (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) {
    ++counters_.receive_drops;
    return;
  }
  SetSource(slot.from, 0);
  const ReceivedControl control =
      header.msg_controllen == 0 ? ReceivedControl() : ReadControl(header, slot.from);
  const size_t segment = control.segment != 0 ? control.segment : size;
  if (expects_pieces_ && segment >= kSmallestWithEcn) {
    reads_that_want_marks_ = kReadsThatWantMarks;
    if (!std::exchange(asked_for_marks_, true)) AskForMarks(socket_);
  }
  for (size_t offset = 0; offset < size; offset += segment) {
    packets_.push_back({.bytes = {slot.buffer->data + offset, std::min(segment, size - offset)},
                        .handle = slot.buffer,
                        .from = slot.from,
                        .marked = control.marked});
  }
}

}  // namespace flit::internal
