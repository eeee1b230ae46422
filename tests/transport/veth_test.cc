// Tests that need links of their own. The process moves into a private network namespace.

#include <gtest/gtest.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "flit/base/descriptor.h"
#include "flit/rpc/cluster/replica_set.h"
#include "flit/rpc/server.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/peer.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/registry.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {
namespace {

using internal::UdpFactory;

// With the offload on, a veth passes frames on without ever filling in their checksums.
bool SetChecksumOffload(bool on) {
  ethtool_value value = {.cmd = ETHTOOL_STXCSUM, .data = on};
  ifreq request{};
  std::string("kernel0").copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&value);
  const internal::UniqueFd fd(socket(AF_INET, SOCK_DGRAM, 0));
  return ioctl(fd.get(), SIOCETHTOOL, &request) == 0;
}

// The kernel is 10.78.0.1, and has 10.79.0.1 behind it, for which it answers no ARP. DPDK, on the
// other end, is 10.78.0.2.
absl::Status CreateLink() {
  if (!Shell("ip link add kernel0 type veth peer name dpdk0; ip link set dpdk0 arp off up;"
             "ip address add 10.78.0.1/24 dev kernel0; ip link set kernel0 up;"
             "ip address add 10.79.0.1/32 dev lo;"
             "echo 1 >/proc/sys/net/ipv4/conf/kernel0/arp_ignore") ||
      !SetChecksumOffload(false)) {
    return absl::UnavailableError("cannot create a veth pair");
  }
  return RegisterDpdk({.eal_args = {"--no-pci", "--no-telemetry", "--no-huge", "-m128",
                                    "--no-shconf", "--vdev=net_af_packet0,iface=dpdk0"},
                       .address = "10.78.0.2/24",
                       .gateway = "10.78.0.1"});
}

class VethTest : public ::testing::Test {
 protected:
  void SetUp() override {
    static const bool isolated = EnterNamespace();
    if (!isolated) GTEST_SKIP() << "cannot create a network namespace";
    static const absl::Status* const link = new absl::Status(CreateLink());
    ASSERT_EQ(*link, absl::OkStatus());
    // Each test starts without the kernel's ARP entries, and with a plain loopback.
    ASSERT_TRUE(
        Shell("ip neighbor flush dev kernel0; ip link set lo mtu 65536;"
              "tc qdisc delete dev lo root 2>/dev/null || true"));
  }

  static Peer Dpdk() { return Peer(*internal::FindTransport("dpdk").value(), ""); }

  // The kernel's reply may wait for ARP, which DPDK answers only when polled.
  static void ExpectEcho(Peer& client, Peer& server) {
    const internal::Route route = client.RouteTo(server);
    for (const size_t size : {1, 2, 17, 18, 333, 1471, 1472}) {
      const std::vector<std::string> burst = {Datagram(size, 1), Datagram(size, 2)};
      client.SendBurst(route, burst);
      for (size_t i = 0; i < burst.size(); ++i) {
        const Peer::Received request = server.Next();
        server.Send(request.from, request.bytes);
      }
      EXPECT_TRUE(client.NextBytes(burst.size()) == burst) << size;
    }
    EXPECT_EQ(client->FirstHopLimit(route), 1472U);
  }

  static void ExpectCalls(EndpointOptions client_options, EndpointOptions server_options) {
    client_options.default_timeout = client_options.peer_timeout = std::chrono::minutes(1);
    server_options.peer_timeout = std::chrono::minutes(1);
    Endpoint client = Must(Endpoint::Create(client_options));
    Endpoint server = Must(Endpoint::Create(server_options));
    server.Handle(kEcho, Echo);
    Session session = client.Connect(server.address());
    for (const size_t size : {0, 33, 1400, 100'001, 1 << 20}) {
      const Outcome outcome = Start(session, kEcho, Pattern(client, size, size));
      while (!outcome.done()) {
        client.Poll();
        server.Poll();
      }
      ASSERT_EQ(outcome.status(), absl::OkStatus());
      EXPECT_TRUE(outcome.text() == Pattern(client, size, size).text()) << size;
    }
    EXPECT_EQ(client.stats().drops.device_receive + server.stats().drops.device_receive, 0U);
    EXPECT_TRUE(Shell("ip neighbor show 10.78.0.2 | grep lladdr | grep -qv PERMANENT"));
  }
};

TEST_F(VethTest, KernelCallsDpdk) {
  Peer client(*UdpFactory(), ""), server = Dpdk();
  ExpectEcho(client, server);
}

TEST_F(VethTest, DpdkCallsKernel) {
  Peer client = Dpdk(), server(*UdpFactory(), "10.78.0.1:0");
  ExpectEcho(client, server);
}

TEST_F(VethTest, DpdkCallsThroughItsGateway) {
  Peer client = Dpdk(), server(*UdpFactory(), "10.79.0.1:0");
  ExpectEcho(client, server);
}

TEST_F(VethTest, KernelClientMakesCallsToADpdkServer) {
  ExpectCalls({}, {.transport = "dpdk", .listen = "10.78.0.2:0"});
}

TEST_F(VethTest, DpdkClientHearsOfAKernelsClosedPort) {
  // The second endpoint makes the port sort frames among its endpoints.
  Endpoint other = Must(Endpoint::Create({.transport = "dpdk"}));
  Endpoint client = Must(Endpoint::Create(
      {.transport = "dpdk", .default_timeout = kForever, .peer_timeout = std::chrono::hours(1)}));
  Session session = client.Connect("10.78.0.1:9");
  const Outcome call = Start(session, kEcho, {});
  while (!call.done()) other.Poll(), client.Poll();
  EXPECT_THAT(call.status(), DidNotRun(absl::StatusCode::kUnavailable, "nothing listens"));
}

TEST_F(VethTest, DpdkServersThreadsShareOnePort) {
  const Server server =
      Must(Server::Start({.listen = "10.78.0.2:0",
                          .threads = 3,
                          .endpoint = {.transport = "dpdk"},
                          .single_port = true},
                         [](Endpoint& endpoint, int) { endpoint.Handle(kEcho, Echo); }));
  EXPECT_EQ(server.address(0), server.address(2));
  Endpoint client = Must(Endpoint::Create({.peer_timeout = std::chrono::minutes(1)}));
  ReplicaSet set = Must(ReplicaSet::Create(client, {server.address()}));
  while (std::ranges::count(set.stats().threads, ReplicaState::kServing, &ReplicaStats::state) < 3)
    client.RunOnce();
  for (int key = 0; key < 30; ++key) {
    const MsgBuf reply =
        Must(set.CallBlocking(kEcho, Pattern(client, 5000, key), {.hash_key = key}));
    EXPECT_TRUE(HasPattern(reply, key));
  }
  for (int shard = 0; shard < 3; ++shard) EXPECT_GT(server.stats(shard).rx_bytes_copied, 5000U);
}

TEST_F(VethTest, DpdkClientMakesCallsToAKernelServer) {
  ExpectCalls({.transport = "dpdk"}, {.listen = "10.78.0.1:0"});
}

TEST_F(VethTest, CallsCrossTheGatewayBothWays) {
  ExpectCalls({.transport = "dpdk"}, {.listen = "10.79.0.1:0"});
  ExpectCalls({.listen = "10.79.0.1:0"}, {.transport = "dpdk", .listen = "10.78.0.2:0"});
}

TEST_F(VethTest, DpdkCountsAndDropsABadChecksum) {
  Peer client(*UdpFactory(), ""), server = Dpdk();
  ExpectEcho(client, server);
  const internal::Route route = client.RouteTo(server);
  ASSERT_TRUE(SetChecksumOffload(true));
  client.Send(route, "unfinished");
  ASSERT_TRUE(SetChecksumOffload(false));
  client.Send(route, "intact");
  EXPECT_EQ(server.Next().bytes, "intact");
  EXPECT_EQ(server->counters().receive_drops, 1U);
}

TEST_F(VethTest, UdpDropsWhatTheLinkWouldFragment) {
  ASSERT_TRUE(Shell("ip link set lo mtu 1400"));
  for (const char* address : {"127.0.0.1:0", "[::1]:0"}) {
    if (!UdpFactory()->Open(address).ok()) continue;  // The kernel may lack IPv6.
    Peer sender(*UdpFactory(), ""), receiver(*UdpFactory(), address);
    const internal::Route route = sender.RouteTo(receiver);
    const size_t limit = sender->FirstHopLimit(route);
    EXPECT_EQ(limit, address[0] == '[' ? 1352U : 1372U);

    // The last three make one run, which the kernel refuses as a whole.
    const std::string fits = Datagram(limit, 1), too_large = Datagram(limit + 1, 2);
    sender.Send(route, too_large);
    sender.SendBurst(route, {"first", too_large, too_large, fits});
    EXPECT_TRUE(receiver.NextBytes(2) == (std::vector<std::string>{"first", fits}));
    EXPECT_EQ(sender->counters().send_drops, 3U);
  }
}

TEST_F(VethTest, UdpQueuesWhatAFullSocketRefuses) {
  // Packets in a queueing discipline still count against their socket.
  ASSERT_TRUE(Shell("tc qdisc add dev lo root tbf rate 8mbit burst 2k limit 1m"));
  Peer sender(*UdpFactory({.segmentation_offload = false, .socket_buffer_bytes = 8192}), "");
  Peer receiver(*UdpFactory(), "127.0.0.1:0");
  const internal::Route route = sender.RouteTo(receiver);
  pollfd descriptor = {sender->Descriptor(), POLLIN};

  std::vector<std::string> datagrams, sources;
  for (size_t i = 0; i < 80; ++i) datagrams.push_back(Datagram(1000, i));
  sources = datagrams;
  std::vector<internal::TxPacket> packets;
  for (const std::string& source : sources) packets.push_back(sender.Prepare(route, source, 10));
  sender->Send(packets);
  ASSERT_EQ(sender->Reclaim(/*force=*/false), 0U);
  sources.clear();

  internal::TxBuffer spare;
  ASSERT_EQ(sender->Acquire({&spare, 1}), 0U);
  while (sender->Acquire({&spare, 1}) == 0) {
    ASSERT_EQ(poll(&descriptor, 1, 30'000), 1);
    sender.Poll();
  }
  EXPECT_TRUE(receiver.NextBytes(datagrams.size()) == datagrams);
  EXPECT_EQ(sender->counters().send_drops, 0U);
}

TEST_F(VethTest, UdpNamesTheCauseOfAFailure) {
  const absl::Status foreign = UdpFactory()->Open("10.80.0.1:7").status();
  EXPECT_EQ(foreign,
            absl::InvalidArgumentError("cannot bind 10.80.0.1:7: Cannot assign requested address"));

  // No resolver can be reached from this namespace.
  Peer client(*UdpFactory(), "");
  absl::Status unknown;
  ASSERT_TRUE(
      Eventually([&] { return !(unknown = client->Resolve("no.invalid:7").status()).ok(); }));
  EXPECT_TRUE(absl::IsUnavailable(unknown));
  EXPECT_TRUE(std::string(unknown.message()).starts_with("cannot resolve \"no.invalid\": "));
}

}  // namespace
}  // namespace flit::testing
