#include "flit/apps/bench/floor/udp_link.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "flit/apps/support/errors.h"
#include "flit/base/descriptor.h"

namespace flit::bench {
namespace {

using internal::UniqueFd;

constexpr size_t kLargestDatagram = 65'507;
constexpr size_t kReceiveBufferBytes = 65'536 + 64;
constexpr size_t kMostSegments = 64;   // The most in one GSO or GRO datagram.
constexpr size_t kMostDatagrams = 32;  // The most in one system call.
constexpr size_t kStagingBytes = 256 << 10;
constexpr int kSocketBufferBytes = 4 << 20;
// More than this in flight only pushes the data out of the cache.
constexpr size_t kBestWindowBytes = 1 << 20;
// What the kernel charges the receive buffer for a packet, however small.
constexpr size_t kBytesChargedPerPacket = 1024;

struct alignas(cmsghdr) Control {
  std::byte bytes[CMSG_SPACE(sizeof(int))];
};

class UdpLink final : public Link {
 public:
  UdpLink(UniqueFd socket, bool connected) : socket_(std::move(socket)), connected_(connected) {
    const int fd = socket_.get();
    SetOption(SOL_SOCKET, SO_SNDBUF, kSocketBufferBytes);
    if (!SetOption(SOL_SOCKET, SO_RCVBUFFORCE, kSocketBufferBytes)) {
      SetOption(SOL_SOCKET, SO_RCVBUF, kSocketBufferBytes);
    }
    SetOption(SOL_UDP, UDP_GRO, 1);
    most_segments_ = SetOption(SOL_UDP, UDP_SEGMENT, 0) ? kMostSegments : 1;
    socklen_t length = sizeof(granted_bytes_);
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted_bytes_, &length);

    for (size_t i = 0; i < kMostDatagrams; ++i) {
      receive_parts_[i] = {&received_bytes_[i * kReceiveBufferBytes], kReceiveBufferBytes};
      inbox_[i].msg_hdr = {.msg_iov = &receive_parts_[i],
                           .msg_iovlen = 1,
                           .msg_control = &receive_controls_[i],
                           .msg_controllen = sizeof(Control)};
    }
  }

  LinkLimits limits() const override {
    // The kernel's own overhead counts against the buffer, and can be as large as the data.
    const size_t usable = static_cast<size_t>(granted_bytes_) / 2;
    return {.packet_bytes = kLargestDatagram,
            .window_bytes = std::min(usable, kBestWindowBytes),
            .window_packets = usable / kBytesChargedPerPacket,
            .flush_messages = 256,
            .flush_bytes = 256 << 10};
  }

  std::byte* Stage(size_t head_bytes, Packet tail) override {
    const size_t bytes = head_bytes + tail.size();
    if (staged_bytes_ + head_bytes > staging_.size()) Flush();
    if (!CanExtendLastDatagram(bytes)) {
      if (datagram_count_ == kMostDatagrams) Flush();
      datagrams_[datagram_count_++] = {.first_part = part_count_, .segment_bytes = bytes};
    }
    Datagram& datagram = datagrams_[datagram_count_ - 1];
    std::byte* const head = &staging_[staged_bytes_];
    staged_bytes_ += head_bytes;
    AddPart(datagram, {head, head_bytes});
    if (!tail.empty()) AddPart(datagram, tail);
    ++datagram.segments;
    datagram.bytes += bytes;
    return head;
  }

  void Flush() override {
    if (part_count_ == 1 && datagrams_[0].segments == 1) {
      send(socket_.get(), parts_[0].iov_base, parts_[0].iov_len, 0);
    } else if (datagram_count_ != 0) {
      SendDatagrams();
    }
    datagram_count_ = part_count_ = staged_bytes_ = 0;
  }

  std::span<const Packet> Receive(size_t expected) override {
    packets_.clear();
    if (!connected_ && !AdoptPeer()) return {};
    // recvmmsg would spend time looking for a second packet.
    if (expected == 1) {
      const ssize_t bytes =
          recv(socket_.get(), received_bytes_.data(), kReceiveBufferBytes, MSG_DONTWAIT);
      if (bytes > 0) packets_.emplace_back(received_bytes_.data(), static_cast<size_t>(bytes));
      return packets_;
    }
    const auto most = static_cast<unsigned>(std::min(expected, kMostDatagrams));
    const int count = recvmmsg(socket_.get(), inbox_.data(), most, MSG_DONTWAIT, nullptr);
    for (int i = 0; i < count; ++i) CutIntoPackets(inbox_[i]);
    return packets_;
  }

  // One datagram a call, because where the next one belongs depends on this one's length.
  std::span<const SplitPacket> ReceiveSplit(size_t head_bytes, size_t tail_bytes,
                                            std::span<std::byte> destination) override {
    split_.clear();
    if (!connected_ && !AdoptPeer()) return {};
    const size_t segments =
        std::min(kMostSegments, kReceiveBufferBytes / (head_bytes + tail_bytes) + 1);
    std::array<iovec, 2 * kMostSegments> parts;
    size_t count = 0;
    do {
      const size_t bytes = std::min(tail_bytes, destination.size());
      parts[2 * count] = {&received_bytes_[count * head_bytes], head_bytes};
      parts[2 * count + 1] = {destination.data(), bytes};
      destination = destination.subspan(bytes);
    } while (++count < segments && !destination.empty());

    msghdr message = {.msg_iov = parts.data(), .msg_iovlen = 2 * count};
    auto left =
        static_cast<size_t>(std::max<ssize_t>(recvmsg(socket_.get(), &message, MSG_DONTWAIT), 0));
    const auto take = [&left](const iovec& part) {
      const size_t bytes = std::min(left, part.iov_len);
      left -= bytes;
      return Packet(static_cast<const std::byte*>(part.iov_base), bytes);
    };
    size_t next = 0;
    while (left != 0) {
      split_.push_back({take(parts[next]), take(parts[next + 1])});
      next += 2;
    }
    return split_;
  }

 private:
  // Packets that leave in one piece, for the kernel to cut every `segment_bytes`.
  struct Datagram {
    size_t first_part = 0;
    size_t segment_bytes = 0;
    size_t parts = 0;
    size_t segments = 0;
    size_t bytes = 0;
  };

  bool SetOption(int level, int name, int value) {
    return setsockopt(socket_.get(), level, name, &value, sizeof(value)) == 0;
  }

  bool AdoptPeer() {
    sockaddr_storage storage;
    auto* const peer = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof(storage);
    connected_ = recvfrom(socket_.get(), nullptr, 0, MSG_PEEK | MSG_DONTWAIT, peer, &length) >= 0 &&
                 connect(socket_.get(), peer, length) == 0;
    return connected_;
  }

  bool CanExtendLastDatagram(size_t bytes) const {
    if (datagram_count_ == 0) return false;
    const Datagram& last = datagrams_[datagram_count_ - 1];
    const bool ends_short = last.bytes != last.segments * last.segment_bytes;
    return !ends_short && bytes <= last.segment_bytes && last.segments < most_segments_ &&
           last.bytes + bytes <= kLargestDatagram;
  }

  void AddPart(Datagram& datagram, Packet bytes) {
    if (datagram.parts != 0) {
      iovec& last = parts_[part_count_ - 1];
      if (static_cast<std::byte*>(last.iov_base) + last.iov_len == bytes.data()) {
        last.iov_len += bytes.size();
        return;
      }
    }
    parts_[part_count_++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
    ++datagram.parts;
  }

  void SendDatagrams() {
    std::array<mmsghdr, kMostDatagrams> outbox;
    std::array<Control, kMostDatagrams> controls;
    for (size_t i = 0; i < datagram_count_; ++i) {
      const Datagram& datagram = datagrams_[i];
      msghdr& message = outbox[i].msg_hdr;
      message = {.msg_iov = &parts_[datagram.first_part], .msg_iovlen = datagram.parts};
      if (datagram.segments == 1) continue;
      const auto segment_bytes = static_cast<uint16_t>(datagram.segment_bytes);
      controls[i] = {};
      message.msg_control = &controls[i];
      message.msg_controllen = CMSG_SPACE(sizeof(segment_bytes));
      cmsghdr* const control = CMSG_FIRSTHDR(&message);
      control->cmsg_len = CMSG_LEN(sizeof(segment_bytes));
      control->cmsg_level = SOL_UDP;
      control->cmsg_type = UDP_SEGMENT;
      std::memcpy(CMSG_DATA(control), &segment_bytes, sizeof(segment_bytes));
    }
    const int sent =
        sendmmsg(socket_.get(), outbox.data(), static_cast<unsigned>(datagram_count_), 0);
    // The route's device cannot segment. These packets are lost, and sent again one by one.
    if (sent < 0 && (errno == EIO || errno == EINVAL)) most_segments_ = 1;
  }

  void CutIntoPackets(mmsghdr& received) {
    msghdr& message = received.msg_hdr;
    Packet rest(static_cast<const std::byte*>(message.msg_iov->iov_base), received.msg_len);
    int segment_bytes = static_cast<int>(rest.size());
    const cmsghdr* const control = CMSG_FIRSTHDR(&message);
    if (control != nullptr && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
      std::memcpy(&segment_bytes, CMSG_DATA(control), sizeof(segment_bytes));
    }
    message.msg_controllen = sizeof(Control);
    while (!rest.empty()) {
      packets_.push_back(rest.first(std::min(static_cast<size_t>(segment_bytes), rest.size())));
      rest = rest.subspan(packets_.back().size());
    }
  }

  UniqueFd socket_;
  bool connected_;
  size_t most_segments_ = 1;
  int granted_bytes_ = 0;

  std::vector<std::byte> staging_ = std::vector<std::byte>(kStagingBytes);
  size_t staged_bytes_ = 0;
  std::array<Datagram, kMostDatagrams> datagrams_;
  size_t datagram_count_ = 0;
  std::array<iovec, 2 * kMostSegments * kMostDatagrams> parts_;
  size_t part_count_ = 0;

  std::vector<std::byte> received_bytes_ =
      std::vector<std::byte>(kMostDatagrams * kReceiveBufferBytes);
  std::array<iovec, kMostDatagrams> receive_parts_;
  std::array<Control, kMostDatagrams> receive_controls_;
  std::array<mmsghdr, kMostDatagrams> inbox_;
  std::vector<Packet> packets_;
};

// `attach` is bind or connect.
absl::StatusOr<UniqueFd> OpenSocket(const std::string& host, uint16_t port,
                                    int (*attach)(int, const sockaddr*, socklen_t)) {
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.empty() ? nullptr : host.c_str(),
                                    std::to_string(port).c_str(), &hints, &found);
      error != 0) {
    return absl::UnavailableError("cannot resolve '" + host + "': " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // A name with both kinds of address means IPv4, as it does for the server.
  const addrinfo* address = found;
  while (address != nullptr && address->ai_family != AF_INET) address = address->ai_next;
  if (address == nullptr) address = found;

  UniqueFd fd(socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!fd.valid() || attach(fd.get(), address->ai_addr, address->ai_addrlen) != 0) {
    return apps::SystemError("cannot open the floor's socket");
  }
  return fd;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Link>> ListenUdpLink(const std::string& host, uint16_t& port) {
  absl::StatusOr<UniqueFd> fd = OpenSocket(host, 0, bind);
  if (!fd.ok()) return fd.status();
  sockaddr_in6 bound = {};  // IPv4 keeps its port in the same place.
  socklen_t length = sizeof(bound);
  if (getsockname(fd->get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    return apps::SystemError("cannot find the floor's port");
  }
  port = ntohs(bound.sin6_port);
  return std::make_unique<UdpLink>(std::move(*fd), /*connected=*/false);
}

absl::StatusOr<std::unique_ptr<Link>> ConnectUdpLink(const std::string& host, uint16_t port) {
  absl::StatusOr<UniqueFd> fd = OpenSocket(host, port, connect);
  if (!fd.ok()) return fd.status();
  return std::make_unique<UdpLink>(std::move(*fd), /*connected=*/true);
}

}  // namespace flit::bench
