#include "flit/apps/bench/calls/many_hosts.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/transport/forwarding.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::bench {
namespace {

using internal::Route;

constexpr char kBeforeHostNumber = '#';
constexpr uint32_t kFirstHost = 0x7F01'0001;  // 127.1.0.1

class ManyHosts final : public internal::ForwardingTransport {
 public:
  using ForwardingTransport::ForwardingTransport;

  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override {
    const size_t mark = address.rfind(kBeforeHostNumber);
    absl::StatusOr<std::optional<Route>> route = inner().Resolve(address.substr(0, mark));
    if (!route.ok() || !route->has_value() || mark == std::string_view::npos) return route;
    if (!inner().Describe(**route).starts_with("127.")) {
      return absl::InvalidArgumentError("--many-hosts needs a server at an IPv4 loopback address");
    }
    internal::SetSource(**route,
                        htonl(kFirstHost + std::stoul(std::string(address.substr(mark + 1)))));
    return route;
  }
};

class ManyHostsFactory final : public internal::TransportFactory {
 public:
  absl::StatusOr<std::unique_ptr<internal::Transport>> Open(std::string_view address) override {
    auto udp = internal::UdpFactory()->Open(address);
    if (!udp.ok()) return udp.status();
    return std::make_unique<ManyHosts>(*std::move(udp));
  }
};

}  // namespace

TransportChoice ManyHostsTransport() { return {std::make_shared<ManyHostsFactory>()}; }

std::vector<std::string> FromManyHosts(const std::string& server, uint64_t count) {
  std::vector<std::string> addresses;
  addresses.reserve(count);
  for (uint64_t host = 0; host < count; ++host)
    addresses.push_back(server + kBeforeHostNumber + absl::StrCat(host));
  return addresses;
}

}  // namespace flit::bench
