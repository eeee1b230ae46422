#include "flit/transport/verbs/device/gid.h"

#include <arpa/inet.h>

#include <algorithm>

namespace flit::internal::verbs {

std::optional<Gid> Gid::Parse(const std::string& text) {
  if (Ipv4 ip; inet_pton(AF_INET, text.c_str(), ip.data()) == 1) return FromIpv4(ip);
  if (Gid gid; inet_pton(AF_INET6, text.c_str(), gid.bytes.data()) == 1) return gid;
  return std::nullopt;
}

bool Gid::SharesSubnetWith(const Gid& other) const {
  constexpr size_t kPrefixBytes = 8;
  return std::equal(bytes.begin(), bytes.begin() + kPrefixBytes, other.bytes.begin());
}

std::string Gid::ToString() const {
  char text[INET6_ADDRSTRLEN] = "";
  if (is_ipv4()) {
    inet_ntop(AF_INET, &bytes[bytes.size() - sizeof(Ipv4)], text, sizeof(text));
  } else {
    inet_ntop(AF_INET6, bytes.data(), text, sizeof(text));
  }
  return text;
}

}  // namespace flit::internal::verbs
