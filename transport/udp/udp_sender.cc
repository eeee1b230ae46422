#include "flit/transport/udp/udp_sender.h"

#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <cstring>
#include <utility>

#include "flit/transport/full_run.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal {
namespace {

// What every kernel with GSO accepts in one message.
constexpr size_t kMaxGsoSegments = 64;

// An ICMP error about one peer fails the next send to any, once.
constexpr int kMostRetries = 3;
bool MayBeAboutAnotherPacket(int error) { return error != EAGAIN && error != ENOBUFS; }

size_t WireSize(const TxPacket& packet) { return packet.size + packet.tail.size(); }

// How many leading packets the kernel can cut from one message: all but the last equally long.
size_t RunLength(std::span<const TxPacket> packets) {
  const size_t segment = WireSize(packets[0]);
  size_t total = segment;
  size_t count = 1;
  while (count < std::min(packets.size(), kMaxGsoSegments)) {
    const TxPacket& next = packets[count];
    const size_t size = WireSize(next);
    total += size;
    if (next.size == 0 || size > segment || total > kMaxDatagram || next.to != packets[0].to ||
        next.options != packets[0].options)
      break;
    ++count;
    if (size < segment) break;
  }
  return count;
}

bool IsFull(std::span<const TxPacket> run) {
  return (run.size() - 1) * WireSize(run.front()) + WireSize(run.back()) >= kSmallestFullRun;
}

bool WantsEcn(const TxPacket& packet) {
  constexpr uint8_t kBoth = TxPacket::kEcnCapable | TxPacket::kHasPiece;
  return (packet.options & kBoth) == kBoth && WireSize(packet) >= kSmallestWithEcn;
}

}  // namespace

UdpSender::UdpSender(UdpSocket& socket, const SpareSockets& spares, DatagramMemory memory,
                     TransportCounters& counters)
    : fd_(socket.fd.get()),
      socket_(socket),
      spares_(spares),
      address_size_(SockaddrSize(FamilyOf(socket.local))),
      segmentation_offload_(socket.segmentation_offload),
      memory_(std::move(memory)),
      counters_(counters) {
  backlog_.reserve(kBuffers);
  free_.reserve(kBuffers);
  for (size_t i = kBuffers; i-- > 0;) free_.push_back(memory_.buffer(i));
}

size_t UdpSender::Acquire(std::span<TxBuffer> buffers) {
  if (backed_up()) return 0;
  const size_t count = std::min(buffers.size(), free_.size());
  for (TxBuffer& buffer : buffers.first(count)) {
    buffer = {.data = free_.back()};
    free_.pop_back();
  }
  return count;
}

void UdpSender::Send(std::span<const TxPacket> packets) {
  assert(packets.size() <= kBuffers);
  if (backed_up()) RetryBacklog();
  const size_t done = backed_up() ? 0 : Transmit(packets);
  Recycle(packets.first(done));
  for (const TxPacket& packet : packets.subspan(done)) Defer(packet);
}

bool UdpSender::RetryBacklog() {
  const size_t done = Transmit(backlog_);
  Recycle(std::span(backlog_).first(done));
  backlog_.erase(backlog_.begin(), backlog_.begin() + static_cast<ptrdiff_t>(done));
  return done != 0;
}

size_t UdpSender::Transmit(std::span<const TxPacket> packets) {
  if (packets.size() == 1 && packets[0].tail.empty() && SourceOf(packets[0].to) == 0 &&
      !WantsEcn(packets[0]))
    return TransmitOne(packets[0]) ? 1 : 0;
  if (spares_.empty()) [[likely]]
    return TransmitOn(fd_, packets, /*coalesce=*/true);

  for (size_t done = 0; done < packets.size();) {
    const int spare = spares_.SocketFor(packets[done].to);
    size_t count = 1;
    while (done + count < packets.size() && spares_.SocketFor(packets[done + count].to) == spare)
      ++count;
    const size_t sent =
        TransmitOn(spare < 0 ? fd_ : spare, packets.subspan(done, count), /*coalesce=*/true);
    if (sent < count && spare < 0) return done + sent;
    // A spare socket that is full must not hold up the others.
    counters_.send_drops += count - sent;
    done += count;
  }
  return packets.size();
}

size_t UdpSender::TransmitOn(int fd, std::span<const TxPacket> packets, bool coalesce) {
  size_t done = 0;
  int retries = 0;
  while (done < packets.size()) {
    const std::span<const TxPacket> rest = packets.subspan(done);
    const size_t messages = BuildMessages(rest, coalesce && segmentation_offload_);
    if (messages == 0) break;
    const int sent = sendmmsg(fd, messages_.data(), messages, MSG_DONTWAIT);
    if (sent == static_cast<int>(messages)) break;
    socket_.may_have_errors |= sent > 0 || errno != EAGAIN;
    if (sent > 0) {  // The next sendmmsg() reports why it stopped there.
      done += runs_[sent].first;
      retries = 0;
      continue;
    }
    if (MayBeAboutAnotherPacket(errno) && ++retries <= kMostRetries) continue;
    retries = 0;

    const size_t failed = runs_[0].count;
    done += runs_[0].first;
    if (errno == EAGAIN) return done;
    if (failed == 1 || errno == ENOBUFS) {
      counters_.send_drops += failed;
      BounceIfUnroutable(packets[done], errno);
    } else {
      // EIO is a device that cannot segment. Otherwise the fault may lie with only some of the
      // run.
      if (errno == EIO) segmentation_offload_ = false;
      const size_t singly = TransmitOn(fd, packets.subspan(done, failed), /*coalesce=*/false);
      if (singly < failed) return done + singly;
    }
    done += failed;
  }
  return packets.size();
}

void UdpSender::BounceIfUnroutable(const TxPacket& packet, int error) const {
  if (socket_.bounce_sink != nullptr && (error == ENETUNREACH || error == EADDRNOTAVAIL)) {
    socket_.bounce_sink->OnBounce(
        {{packet.buffer.data, std::min<size_t>(packet.size, Bounce::kMostBytes)}});
  }
}

bool UdpSender::TransmitOne(const TxPacket& packet) {
  if (packet.size == 0 || sendto(fd_, packet.buffer.data, packet.size, MSG_DONTWAIT,
                                 AsSockaddr(packet.to), address_size_) >= 0) {
    return true;
  }
  if (errno == EAGAIN) return false;
  socket_.may_have_errors = true;
  if (MayBeAboutAnotherPacket(errno)) return TransmitOn(fd_, {&packet, 1}, /*coalesce=*/false) == 1;
  ++counters_.send_drops;
  return true;
}

size_t UdpSender::BuildMessages(std::span<const TxPacket> packets, bool coalesce) {
  size_t messages = 0;
  iovec* vector = vectors_.data();
  for (size_t next = 0; next < packets.size();) {
    const TxPacket& leader = packets[next];
    if (leader.size == 0) {
      ++next;
      continue;
    }
    Run& run = runs_[messages];
    run.first = next;
    run.count = coalesce ? RunLength(packets.subspan(next)) : 1;
    if ((leader.options & TxPacket::kAlone) != 0 && run.count > 1 &&
        !(IsFull(packets.subspan(next, run.count)) &&
          full_runs_.AreCutByHost(Instant::clock::now()))) [[unlikely]] {
      run.count = 1;
    }
    next += run.count;

    msghdr& header = messages_[messages++].msg_hdr;
    header = {.msg_name = const_cast<Route*>(&leader.to),
              .msg_namelen = address_size_,
              .msg_iov = vector};
    for (const TxPacket& packet : packets.subspan(run.first, run.count)) {
      *vector++ = {packet.buffer.data, packet.size};
      if (packet.tail.empty()) continue;
      *vector++ = {const_cast<std::byte*>(packet.tail.data()), packet.tail.size()};
    }
    header.msg_iovlen = vector - header.msg_iov;
    if (run.count > 1) AddSegmentSize(header, run.control, WireSize(leader));
    if (WantsEcn(leader)) AddEcnCapable(header, run.control, leader.to);
    if (SourceOf(leader.to) != 0) AddSourceIfNamed(header, run.control, leader.to);
  }
  return messages;
}

void UdpSender::Defer(const TxPacket& packet) {
  if (packet.size == 0 || WireSize(packet) > kMaxDatagram) {
    counters_.send_drops += packet.size != 0 ? 1 : 0;
    free_.push_back(packet.buffer.data);
    return;
  }
  std::copy_n(packet.tail.data(), packet.tail.size(), packet.buffer.data + packet.size);
  counters_.tail_bytes_copied += packet.tail.size();
  backlog_.push_back({.buffer = packet.buffer,
                      .size = static_cast<uint32_t>(WireSize(packet)),
                      .options = packet.options,
                      .to = packet.to});
}

void UdpSender::Recycle(std::span<const TxPacket> packets) {
  // Backwards, so that the next burst gets the same buffers in the same order.
  for (size_t i = packets.size(); i-- > 0;) free_.push_back(packets[i].buffer.data);
}

}  // namespace flit::internal
