#include "flit/tests/transport/contract.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

namespace flit::testing {
namespace {

using internal::PacketPin;
using internal::Route;
using internal::RxBurst;
using internal::Transport;
using internal::TxPacket;

TEST_P(TransportContract, ReplyReachesTheSource) {
  a_.Send(to_b_, "ping");
  const Peer::Received request = b_.Next();
  EXPECT_EQ(request.bytes, "ping");
  EXPECT_EQ(b_->Describe(request.from), a_->LocalAddress());

  b_.Send(request.from, "pong");
  const Peer::Received reply = a_.Next();
  EXPECT_EQ(reply.bytes, "pong");
  EXPECT_EQ(reply.from, to_b_);
  EXPECT_EQ(a_->Describe(to_b_), b_->LocalAddress());
}

TEST_P(TransportContract, CarriesEverySizeUpToTheLimit) {
  const size_t limit = a_->FirstHopLimit(to_b_);
  ASSERT_LE(limit, a_->properties().max_packet);
  for (size_t size :
       {size_t{1}, size_t{17}, size_t{18}, size_t{19}, size_t{1200}, limit - 1, limit}) {
    a_.Send(to_b_, Datagram(size, size));
    EXPECT_TRUE(b_.Next().bytes == Datagram(size, size)) << size;
  }
}

TEST_P(TransportContract, CreditFitsTheBudgetAndHoldsAPacket) {
  const internal::TransportProperties& properties = a_->properties();
  EXPECT_GE(properties.session_credit, properties.max_packet);
  EXPECT_GE(properties.receive_budget, properties.session_credit);
}

TEST_P(TransportContract, BurstsKeepBoundariesAndOrderForEachRoute) {
  const uint32_t seed = std::random_device()();
  SCOPED_TRACE("seed " + std::to_string(seed));
  std::mt19937 random(seed);
  Peer c(*factory_b_, GetParam().address_b);
  const std::array<Route, 2> routes = {to_b_, a_.RouteTo(c)};

  for (size_t round = 0; round < 200; ++round) {
    std::array<std::vector<std::string>, 2> expected;
    std::array<std::string, 48> datagrams;
    std::vector<TxPacket> packets;
    size_t size = 1000;
    size_t target = 0;
    for (std::string& datagram : std::span(datagrams).first(1 + random() % datagrams.size())) {
      // Mostly runs, which are what a transport may coalesce.
      if (random() % 4 == 0) size = 1 + random() % 1200;
      if (random() % 8 == 0) target = 1 - target;
      datagram = Datagram(size, random());
      packets.push_back(a_.Prepare(routes[target], datagram, 1 + random() % (2 * size)));
      if (random() % 10 == 0) {
        packets.back().size = 0;
      } else {
        expected[target].push_back(datagram);
      }
    }
    a_->Send(packets);
    ASSERT_TRUE(b_.NextBytes(expected[0].size()) == expected[0]);
    ASSERT_TRUE(c.NextBytes(expected[1].size()) == expected[1]);
    ASSERT_TRUE(Eventually([&] { return a_->Reclaim(/*force=*/true) == 0; }));
  }
}

TEST_P(TransportContract, OversizePacketIsCountedAndSparesItsBurst) {
  const uint64_t drops = a_->counters().send_drops;
  const std::string oversize = Datagram(70000, 1);
  const std::array packets = {a_.Prepare(to_b_, "before"), a_.Prepare(to_b_, oversize, 16),
                              a_.Prepare(to_b_, "after")};
  a_->Send(packets);
  EXPECT_EQ(b_.NextBytes(2), (std::vector<std::string>{"before", "after"}));
  EXPECT_EQ(a_->counters().send_drops, drops + 1);
}

TEST_P(TransportContract, UnusedBuffersComeBack) {
  for (int round = 0; round < 200; ++round) {
    std::vector<TxPacket> packets;
    while (packets.size() < Transport::kMaxHeldBuffers) packets.push_back(a_.Prepare(to_b_, ""));
    a_->Send(packets);
  }
  a_.Send(to_b_, "only this");
  EXPECT_EQ(b_.Next().bytes, "only this");
}

TEST_P(TransportContract, ReceiverHoldsItsWholeBudget) {
  for (const size_t size : {size_t{1400}, size_t{a_->FirstHopLimit(to_b_)}}) {
    const size_t count = b_->properties().receive_budget / size;
    for (size_t i = 0; i < count; ++i) a_.Send(to_b_, Datagram(size, i));
    for (size_t i = 0; i < count; ++i) ASSERT_TRUE(b_.Next().bytes == Datagram(size, i)) << i;
  }
}

TEST_P(TransportContract, PinsHoldTheirBytesAndNeverStarveReceiving) {
  struct Pinned {
    PacketPin pin;
    std::span<const std::byte> bytes;
  };
  const auto receive_one = [&] {
    RxBurst burst;
    EXPECT_TRUE(Eventually([&] { return !(burst = b_->Receive()).packets.empty(); }));
    return burst;
  };

  std::vector<Pinned> pinned;
  for (;;) {
    ASSERT_LT(pinned.size(), 100'000U) << "pins are not bounded";
    a_.Send(to_b_, Datagram(100, pinned.size()));
    const RxBurst burst = receive_one();
    if (!burst.pinnable) break;
    const PacketPin second = b_->Pin(burst.packets[0]);
    pinned.push_back({b_->Pin(burst.packets[0]), burst.packets[0].bytes});
  }
  ASSERT_GE(pinned.size(), 64U);
  for (size_t i = 0; i < 1000; ++i) {
    a_.Send(to_b_, Datagram(200, i));
    ASSERT_EQ(b_.Next().bytes, Datagram(200, i));
  }

  std::thread([&] { pinned.resize(10); }).join();
  a_.Send(to_b_, "again");
  EXPECT_TRUE(receive_one().pinnable);

  b_.Close();
  for (size_t i = 0; i < pinned.size(); ++i) EXPECT_EQ(AsText(pinned[i].bytes), Datagram(100, i));
  std::thread([&] { pinned.clear(); }).join();
}

TEST_P(TransportContract, WakeLastsUntilCleared) {
  // This arrives after whatever resolving left on its way, such as a repeated ARP request.
  a_.Send(to_b_, "last");
  b_.Next();
  const int fd = b_->Descriptor();
  EXPECT_TRUE(Eventually([&] { return b_->Receive().packets.empty() && !IsReadable(fd); }));
  std::thread waker([&] { b_->Wake(); });
  while (!IsReadable(fd)) b_->Wait(kNever);
  waker.join();
  b_->Wait(kNever);
  EXPECT_TRUE(IsReadable(fd));
  b_->ClearWake();
  EXPECT_FALSE(IsReadable(fd));
}

TEST_P(TransportContract, WaitEndsForAPacketOrAtItsDeadline) {
  const Instant until = Instant::clock::now() + std::chrono::milliseconds(2);
  while (Instant::clock::now() < until) b_->Wait(until);
  b_->Wait(Instant::min());

  std::thread sender([&] { a_.Send(to_b_, "wake up"); });
  while (b_.waiting() == 0) {
    b_->Wait(kNever);
    b_.Poll();
  }
  sender.join();
  EXPECT_EQ(b_.Next().bytes, "wake up");
}

TEST_P(TransportContract, PortIsBusyUntilClosed) {
  const std::string address = b_->LocalAddress();
  const absl::Status busy = factory_b_->Open(address).status();
  EXPECT_TRUE(absl::IsAlreadyExists(busy)) << busy;
  EXPECT_NE(busy.message().find(address), std::string::npos) << busy;

  EXPECT_FALSE(a_->WasReplaced(address, to_b_));
  b_.Close();
  Peer successor(*factory_b_, address);
  if (!GetParam().routes_reach_successors) {
    ASSERT_TRUE(Eventually([&] { return a_->WasReplaced(address, to_b_); }));
    to_b_ = a_.RouteTo(successor);
  }
  a_.Send(to_b_, "hello");
  EXPECT_EQ(successor.Next().bytes, "hello");
}

TEST_P(TransportContract, RefusesAddressesThatCanNeverWork) {
  for (const char* address : {"", "10.77.0.2", ":80", "10.77.0.2:0", "10.77.0.2:99999"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(a_->Resolve(address).status())) << address;
  }
  EXPECT_TRUE(absl::IsInvalidArgument(factory_a_->Open("nonsense").status()));
}

TEST_P(TransportContract, ReachesANeighborAndItself) {
  Peer neighbor(*factory_a_, GetParam().address_a);
  a_.Send(a_.RouteTo(neighbor), "next door");
  const Peer::Received request = neighbor.Next();
  neighbor.Send(request.from, request.bytes);
  EXPECT_EQ(a_.Next().bytes, "next door");

  neighbor.Close();
  a_.Send(a_.RouteTo(a_), "myself");
  EXPECT_EQ(a_.Next().bytes, "myself");
}

TEST_P(TransportContract, NeighborThatIsNeverPolledHoldsNobodyUp) {
  Peer idle(*factory_b_, GetParam().address_b);
  const Route to_idle = a_.RouteTo(idle->LocalAddress(), b_);
  for (size_t round = 0; round < 1000; ++round) {
    a_.SendBurst(to_idle, std::vector<std::string>(16, Datagram(40, round)));
    a_.Send(to_b_, Datagram(40, round));
    ASSERT_EQ(b_.Next().bytes, Datagram(40, round));
  }
  EXPECT_EQ(idle.Next().bytes, Datagram(40, 0));
}

TEST_P(TransportContract, ThreadsComeAndGoWhileOthersTalk) {
  const auto converse = [](Peer& client, Peer& server, const Route& to, size_t id) {
    const std::vector<std::string> burst = {Datagram(64, id), Datagram(64, ~id), Datagram(9, id)};
    client.SendBurst(to, burst);
    for (size_t i = 0; i < burst.size(); ++i) {
      const Peer::Received request = server.Next();
      server.Send(request.from, request.bytes);
    }
    return client.NextBytes(burst.size()) == burst;
  };

  std::atomic<int> running = 2;
  // Opening a transport takes an emulated processor a tenth of a second.
  const size_t rounds = std::getenv("FLIT_VM_GUEST") != nullptr ? 6 : 30;
  const auto visit = [&] {
    for (size_t round = 0; round < rounds; ++round) {
      Peer client(*factory_a_, GetParam().address_a);
      Peer server(*factory_b_, GetParam().address_b);
      const Route to = client.RouteTo(server);
      for (size_t i = 0; i < 20; ++i) EXPECT_TRUE(converse(client, server, to, i));
    }
    --running;
  };
  const std::jthread first(visit), second(visit);
  for (size_t i = 0; running > 0; ++i) ASSERT_TRUE(converse(a_, b_, to_b_, i));
}

}  // namespace
}  // namespace flit::testing
