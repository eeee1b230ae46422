#include "flit/transport/udp/control_messages.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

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

}  // namespace

uint32_t OwnAddresses::NameOf(const in6_addr& address) {
  const size_t index =
      std::ranges::find_if(
          addresses_, [&](const in6_addr& known) { return IN6_ARE_ADDR_EQUAL(&known, &address); }) -
      addresses_.begin();
  if (index == kMostOwnAddresses) return 0;
  if (index == addresses_.size()) addresses_.push_back(address);
  return htonl(kFirstName + index);
}

const in6_addr& OwnAddresses::Find(uint32_t name) const {
  const size_t index = ntohl(name) - kFirstName;
  return index < addresses_.size() ? addresses_[index] : in6addr_any;
}

ReceivedControl ReadControl(msghdr& header, OwnAddresses& own, Route& from) {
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
        SetSource(from, own.NameOf(called));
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

void AddSourceIfNamed(msghdr& header, ControlSpace& space, const OwnAddresses& own,
                      const Route& to) {
  const in_addr_t source = SourceOf(to);
  if (ntohl(source) <= kLastSpareSocket) return;
  if (IsIpv4(to)) {
    Add(header, space, IPPROTO_IP, IP_PKTINFO, in_pktinfo{.ipi_spec_dst = {source}});
  } else {
    Add(header, space, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{.ipi6_addr = own.Find(source)});
  }
}

}  // namespace flit::internal
