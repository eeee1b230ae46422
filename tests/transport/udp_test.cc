// Tests the kernel UDP transport on loopback.

#include <gtest/gtest.h>
#include <poll.h>

#include <string>
#include <thread>
#include <vector>

#include "flit/tests/transport/contract.h"
#include "flit/transport/address.h"
#include "flit/transport/lossy.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {
namespace {

using internal::UdpFactory;
using internal::UdpFeatures;

bool HasIpv6() { return UdpFactory()->Open("[::1]:0").ok(); }

std::string WithHost(const std::string& host, Peer& peer) {
  return internal::FormatHostPort({host, internal::ParseHostPort(peer->LocalAddress())->port});
}

std::vector<Network> Networks() {
  const auto network = [](const char* name, const char* address, UdpFeatures a, UdpFeatures b) {
    return Network{name, [a] { return UdpFactory(a); }, [b] { return UdpFactory(b); }, address,
                   address};
  };
  const UdpFeatures stock_limits = {.socket_buffer_bytes = 212992};
  std::vector<Network> networks = {
      network("Ipv4", "127.0.0.1:0", {}, {}),
      network("NoGso", "127.0.0.1:0", {.segmentation_offload = false}, {}),
      network("NoGro", "127.0.0.1:0", {}, {.receive_offload = false}),
      network("StockBufferLimits", "127.0.0.1:0", stock_limits, stock_limits),
  };
  if (HasIpv6()) networks.push_back(network("Ipv6", "[::1]:0", {}, {}));
  return networks;
}

INSTANTIATE_TEST_SUITE_P(Udp, TransportContract, ::testing::ValuesIn(Networks()),
                         ::testing::PrintToStringParamName());

TEST(UdpTest, EmptyAddressCallsBothFamilies) {
  if (!HasIpv6()) GTEST_SKIP() << "this machine has no IPv6";
  Peer client(*UdpFactory(), "");
  for (const char* address : {"127.0.0.1:0", "[::1]:0"}) {
    Peer server(*UdpFactory(), address);
    const internal::Route route = client.RouteTo(server);
    client.SendBurst(route, {"one", "two"});
    server.Send(server.Next().from, "reply");
    EXPECT_EQ(server.Next().bytes, "two");
    EXPECT_EQ(client.Next().from, route);
    EXPECT_EQ(client->Describe(route), server->LocalAddress());
    EXPECT_GT(client->FirstHopLimit(route), 60000U);
  }
}

TEST(UdpTest, EmptyAddressFallsBackToIpv4) {
  Peer client(*UdpFactory({.ipv6 = false}), "");
  EXPECT_TRUE(client->LocalAddress().starts_with("0.0.0.0:"));
  EXPECT_TRUE(absl::IsInvalidArgument(client->Resolve("[::1]:80").status()));
}

TEST(UdpTest, WildcardAddressMeansThisMachine) {
  Peer server(*UdpFactory(), ""), client(*UdpFactory(), "");
  const internal::Route route = client.RouteTo(server);
  client.Send(route, "hello");
  server.Send(server.Next().from, "reply");
  EXPECT_EQ(client.Next().from, route);
}

TEST(UdpTest, NamesResolveWithoutBlockingAndPreferIpv4) {
  Peer server(*UdpFactory(), "localhost:0"), client(*UdpFactory(), "");
  const std::string name = WithHost("localhost", server);
  EXPECT_EQ(client->Resolve(name).value(), std::nullopt);
  EXPECT_EQ(client->Describe(client.RouteTo(name, server)), WithHost("127.0.0.1", server));
}

TEST(UdpTest, RunsTravelAsOneMessageOnceTheReceiverHasSeenOne) {
  Peer sender(*UdpFactory(), "127.0.0.1:0"), receiver(*UdpFactory(), "127.0.0.1:0");
  const std::vector<std::string> run(40, Datagram(1000, 1));
  sender.SendBurst(sender.RouteTo(receiver), run);
  size_t received = 0;
  ASSERT_TRUE(Eventually([&] { return (received += receiver->Receive().packets.size()) == 40; }));

  sender.SendBurst(sender.RouteTo(receiver), run);
  internal::RxBurst burst;
  ASSERT_TRUE(Eventually([&] { return !(burst = receiver->Receive()).packets.empty(); }));
  ASSERT_EQ(burst.packets.size(), 40U);
  EXPECT_EQ(burst.packets.front().handle, burst.packets.back().handle);
  EXPECT_TRUE(receiver->Receive().drained);
}

TEST(UdpTest, ReadsSinglyWhileDatagramsComeSoAndInBatchesWhenTheyQueue) {
  Peer sender(*UdpFactory(), "127.0.0.1:0"), receiver(*UdpFactory(), "127.0.0.1:0");
  const internal::Route route = sender.RouteTo(receiver);
  // Before GRO is on, and after.
  for (int round = 0; round < 2; ++round) {
    internal::RxBurst burst;
    for (int i = 0; i < 20; ++i) {
      sender.Send(route, Datagram(100 + i, i));
      ASSERT_TRUE(Eventually([&] { return !(burst = receiver->Receive()).packets.empty(); }));
      EXPECT_EQ(burst.packets[0].bytes.size(), 100U + i);
      EXPECT_EQ(receiver->Describe(burst.packets[0].from), sender->LocalAddress());
      EXPECT_TRUE(receiver->Receive().drained);
    }
    EXPECT_FALSE(burst.drained) << "a single read cannot tell";

    sender.SendBurst(route, std::vector<std::string>(30, Datagram(1000, 1)));
    size_t received = 0;
    size_t largest = 0;
    ASSERT_TRUE(Eventually([&] {
      const size_t count = receiver->Receive().packets.size();
      largest = std::max(largest, count);
      return (received += count) == 30;
    }));
    EXPECT_GT(largest, 1U);
  }
}

TEST(UdpTest, DescriptorShowsAWaitingPacket) {
  Peer peer(*UdpFactory(), "127.0.0.1:0");
  pollfd descriptor = {peer->Descriptor(), POLLIN};
  peer.Send(peer.RouteTo(peer), "hello");
  EXPECT_TRUE(Eventually([&] { return poll(&descriptor, 1, 0) == 1; }));
  peer.Next();
  EXPECT_EQ(poll(&descriptor, 1, 0), 0);
}

TEST(UdpTest, KnowsWhenTheOldestWaitingPacketArrived) {
  Peer peer(*UdpFactory(), "127.0.0.1:0");
  const internal::Route self = peer.RouteTo(peer);
  // The kernel begins to stamp packets a little after it is first asked.
  EXPECT_TRUE(Eventually([&] {
    const Instant before = Instant::clock::now();
    peer.Send(self, "first");
    const Instant after = Instant::clock::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    peer.Send(self, "second");
    const Instant arrival = peer->EarliestArrival();
    EXPECT_EQ(peer.NextBytes(2), (std::vector<std::string>{"first", "second"}));
    const auto slack = std::chrono::milliseconds(1);
    return arrival >= before - slack && arrival <= after + slack;
  }));
}

// Which of 2000 datagrams get through, with loss at one end.
std::vector<std::string> Survivors(bool at_sender, double probability, uint64_t seed) {
  const auto open = [&](bool lossy) {
    auto transport = UdpFactory()->Open("127.0.0.1:0").value();
    if (!lossy) return Peer(std::move(transport));
    return Peer(internal::WithLoss(std::move(transport), probability, seed));
  };
  Peer sender = open(at_sender), receiver = open(!at_sender);
  const internal::Route route = sender.RouteTo(receiver);
  for (size_t i = 0; i < 2000; i += 2) {
    sender.SendBurst(route, {Datagram(8, i), Datagram(8, i + 1)});
    receiver.Poll();  // Loopback has delivered them by now.
  }
  return receiver.NextBytes(receiver.waiting());
}

TEST(LossTest, LosesItsShareInEachDirection) {
  for (const bool at_sender : {true, false}) {
    SCOPED_TRACE(at_sender ? "seed 7, sending" : "seed 7, receiving");
    EXPECT_EQ(Survivors(at_sender, 0, 7).size(), 2000U);
    EXPECT_EQ(Survivors(at_sender, 1, 7).size(), 0U);
    const std::vector<std::string> survivors = Survivors(at_sender, 0.25, 7);
    EXPECT_NEAR(static_cast<double>(survivors.size()), 1500, 100);
    EXPECT_TRUE(Survivors(at_sender, 0.25, 7) == survivors);
    EXPECT_FALSE(Survivors(at_sender, 0.25, 8) == survivors);
  }
}

}  // namespace
}  // namespace flit::testing
