#include "flit/transport/udp/control_messages.h"

#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>

#include "flit/base/fork.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal {
namespace {

constexpr uint32_t kFirstName = kLastSpareSocket + 1;
constexpr size_t kMostOwnAddresses = 1024;

template <typename Value>
Value ValueOf(const cmsghdr& control) {
  Value value;
  std::memcpy(&value, CMSG_DATA(&control), sizeof(value));
  return value;
}

template <typename Value>
void Add(msghdr& header, ControlSpace& space, int level, int type, const Value& value) {
  auto* const control = reinterpret_cast<cmsghdr*>(space.bytes.data() + header.msg_controllen);
  header.msg_control = space.bytes.data();
  header.msg_controllen += CMSG_SPACE(sizeof(value));
  control->cmsg_level = level;
  control->cmsg_type = type;
  control->cmsg_len = CMSG_LEN(sizeof(value));
  std::memcpy(CMSG_DATA(control), &value, sizeof(value));
}

// A route has no room for a second IPv6 address, so it holds a name for the local one. The names
// are the same in the whole process, since threads that share a port pass routes to each other.
class OwnAddresses {
 public:
  // Zero if there are too many.
  uint32_t NameOf(const in6_addr& address) {
    if (const uint32_t name = KnownNameOf(address)) return name;
    const std::lock_guard lock(mutex_);
    if (KnownNameOf(address) == 0 && size_ < addresses_.size()) {
      addresses_[size_] = address;
      ++size_;
    }
    return KnownNameOf(address);
  }

  const in6_addr& Find(uint32_t name) const {
    const size_t index = ntohl(name) - kFirstName;
    return index < size_ ? addresses_[index] : in6addr_any;
  }

 private:
  uint32_t KnownNameOf(const in6_addr& address) const {
    for (size_t index = 0, size = size_; index < size; ++index) {
      if (IN6_ARE_ADDR_EQUAL(&addresses_[index], &address)) return htonl(kFirstName + index);
    }
    return 0;
  }

  ForkSafeMutex mutex_;
  std::atomic<size_t> size_ = 0;
  std::array<in6_addr, kMostOwnAddresses> addresses_ = {};
};

// Never destroyed, since other threads may still be serving while the process exits.
OwnAddresses& TheOwnAddresses() {
  static OwnAddresses* const addresses = new OwnAddresses;
  return *addresses;
}

// It is made before main. A child forked during the first call would wait for that call for ever.
[[maybe_unused]] const OwnAddresses& own_addresses_at_start = TheOwnAddresses();

}  // namespace

ReceivedControl ReadControl(msghdr& header, Route& from) {
  ReceivedControl received;
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
       control = CMSG_NXTHDR(&header, control)) {
    const auto is = [&](int level, int type) {
      return control->cmsg_level == level && control->cmsg_type == type;
    };
    if (is(SOL_UDP, UDP_GRO)) {
      received.segment = std::max(ValueOf<int>(*control), 0);
    } else if (is(IPPROTO_IP, IP_TOS)) {
      received.marked = IsMarked(ValueOf<uint8_t>(*control));
    } else if (is(IPPROTO_IPV6, IPV6_TCLASS)) {
      received.marked = IsMarked(ValueOf<int>(*control));
    } else if (is(IPPROTO_IP, IP_PKTINFO)) {
      SetSource(from, ValueOf<in_pktinfo>(*control).ipi_spec_dst.s_addr);
    } else if (is(IPPROTO_IPV6, IPV6_PKTINFO)) {
      const in6_addr called = ValueOf<in6_pktinfo>(*control).ipi6_addr;
      if (!IN6_IS_ADDR_V4MAPPED(&called) && !IN6_IS_ADDR_MULTICAST(&called))
        SetSource(from, TheOwnAddresses().NameOf(called));
    }
  }
  return received;
}

void AddSegmentSize(msghdr& header, ControlSpace& space, uint16_t size) {
  Add(header, space, SOL_UDP, UDP_SEGMENT, size);
}

void AddEcnCapable(msghdr& header, ControlSpace& space, const Route& to) {
  const bool ipv4 = IsIpv4(to);
  Add(header, space, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_TOS : IPV6_TCLASS,
      int{kEcnCapableBits});
}

void AddSourceIfNamed(msghdr& header, ControlSpace& space, const Route& to) {
  const in_addr_t source = SourceOf(to);
  if (ntohl(source) <= kLastSpareSocket) return;
  if (IsIpv4(to)) {
    Add(header, space, IPPROTO_IP, IP_PKTINFO, in_pktinfo{.ipi_spec_dst = {source}});
  } else {
    Add(header, space, IPPROTO_IPV6, IPV6_PKTINFO,
        in6_pktinfo{.ipi6_addr = TheOwnAddresses().Find(source)});
  }
}

}  // namespace flit::internal
