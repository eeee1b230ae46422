#include "tests/process/routed_network.h"

#include <fcntl.h>
#include <sched.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "flit/tests/process/namespaces.h"

namespace flit::testing {
namespace {

// Going on could change the links of the wrong namespace.
void Require(bool succeeded, const std::string& step) {
  if (succeeded) return;
  std::fprintf(stderr, "cannot set up the test's network: %s\n", step.c_str());
  std::abort();
}

void Run(const std::string& script) { Require(Shell(script), script); }

// Fills in the router's link to `host`, and the first three bytes of that link's addresses.
std::string For(Host host, const std::string& script) {
  const bool client = host == Host::kClient;
  return absl::StrReplaceAll(script, {{"LINK", client ? "to_client" : "to_server"},
                                      {"NET", client ? "10.80.1" : "10.80.2"}});
}

void RunForBoth(const std::string& script) {
  Run(For(Host::kClient, script) + ";" + For(Host::kServer, script));
}

// The descriptor is inherited, so that `ip` can name the namespace by it.
internal::UniqueFd EnterNewNetwork() {
  Require(unshare(CLONE_NEWNET) == 0, "unshare");
  return internal::UniqueFd(open("/proc/self/ns/net", O_RDONLY));
}

void Enter(const internal::UniqueFd& network) {
  Require(setns(network.get(), CLONE_NEWNET) == 0, "setns");
}

}  // namespace

RoutedNetwork::RoutedNetwork()
    : hosts_{EnterNewNetwork(), EnterNewNetwork()}, router_(EnterNewNetwork()) {
  Attach(Host::kClient);
  Attach(Host::kServer);
  Run("echo 1 >/proc/sys/net/ipv4/ip_forward;"
      "nft 'add table ip faults; add counter faults to_client; add counter faults to_server;"
      "add chain faults passing { type filter hook forward priority 0; };"
      "add chain faults own { type filter hook output priority 0; };"
      "add rule faults own ip protocol icmp drop'");
}

void RoutedNetwork::Attach(Host host) {
  const internal::UniqueFd& network = hosts_[static_cast<size_t>(host)];
  Run(For(host, absl::StrCat("ip link add LINK type veth peer name eth0 netns /proc/self/fd/",
                             network.get(), "; ip address add NET.1/24 dev LINK;",
                             "ip link set LINK up")));
  Enter(network);
  // A veth would pass a GSO run on whole, and the router would drop all of it or none.
  Run(For(host,
          "ip link set eth0 gso_max_segs 1 up; ip address add NET.2/24 dev eth0;"
          "ip route add default via NET.1"));
  Enter(router_);
}

std::unique_ptr<apps::ChildProcess> RoutedNetwork::Start(Host host,
                                                         const std::vector<std::string>& command) {
  Enter(hosts_[static_cast<size_t>(host)]);
  auto process = apps::ChildProcess::Start(command);
  Enter(router_);
  Require(process.ok(), process.status().ToString());
  return *std::move(process);
}

void RoutedNetwork::Throttle() {
  RunForBoth("tc qdisc add dev LINK root tbf rate 20mbit burst 16k limit 16m");
}

void RoutedNetwork::Unthrottle() { RunForBoth("tc qdisc delete dev LINK root"); }

void RoutedNetwork::LoseAtRandom(int percent) {
  Drop(absl::StrCat("numgen random mod 100 < ", percent));
}

void RoutedNetwork::Partition() { Drop(""); }

void RoutedNetwork::Drop(const std::string& condition) {
  RunForBoth("nft 'add rule faults passing oifname LINK " + condition + " counter name LINK drop'");
}

void RoutedNetwork::Heal() { Run("nft flush chain faults passing"); }

void RoutedNetwork::LimitMtu(int bytes) {
  RunForBoth(absl::StrCat("ip route replace NET.2/32 dev LINK mtu lock ", bytes));
}

uint64_t RoutedNetwork::DroppedTowards(Host host) {
  const std::string script =
      For(host, "PATH=$PATH:/usr/sbin:/sbin; nft list counter faults LINK | grep packets");
  FILE* listing = popen(script.c_str(), "r");
  Require(listing != nullptr, script);
  uint64_t packets = 0;
  const bool found = std::fscanf(listing, " packets %" SCNu64, &packets) == 1;
  Require(pclose(listing) == 0 && found, script);
  return packets;
}

}  // namespace flit::testing
