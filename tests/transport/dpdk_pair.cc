#include "flit/tests/transport/dpdk_pair.h"

#include "flit/base/die.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/registry.h"

namespace flit::testing {
namespace {

bool StartPair(const DpdkPair& pair) {
  if (!pair.before_start()) internal::Die("cannot create the link; that needs user namespaces");
  for (const int port : {0, 1}) {
    const absl::Status status =
        RegisterDpdk({.eal_args = pair.eal_args,
                      .port = pair.interfaces[port].empty() ? std::to_string(port) : "",
                      .address = (port == 0 ? "10.77.0.1" : "10.77.0.2") + pair.prefix,
                      .gateway = pair.gateway,
                      .mtu = pair.asks_for_mtu ? pair.mtu : 0,
                      .queues = pair.queues,
                      .name = port == 0 ? "a" : "b",
                      .interface = pair.interfaces[port]});
    if (!status.ok()) internal::Die(status.ToString());
  }
  return pair.after_start();
}

}  // namespace

const DpdkPair& ThePair() {
  static const DpdkPair* const pair = new DpdkPair(ChoosePair());
  return *pair;
}

std::shared_ptr<internal::TransportFactory> PairEnd(const std::string& name) {
  static const bool started = StartPair(ThePair());
  if (!started) internal::Die("cannot bring the link up");
  return internal::FindTransport(name).value();
}

}  // namespace flit::testing
