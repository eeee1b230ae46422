// Every suite, and DPDK's own features, on one driver: see dpdk_pair.h for which.

#include <gtest/gtest.h>
#include <poll.h>
#include <rte_ethdev.h>
#include <sys/mman.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/contract.h"
#include "flit/tests/transport/dpdk_pair.h"

namespace flit::testing {
namespace {

using internal::Route;
using internal::TxPacket;

class PairRig final : public Rig {
 public:
  PairRig() { PairEnd("a"); }

  EndpointOptions ServerOptions() override { return {.transport = "b", .listen = "10.77.0.2:0"}; }
  EndpointOptions ClientOptions() override {
    // A guest on a busy host looks congested, and must still finish the suite in time.
    return {.transport = "a", .congestion = {.min_bits_per_s = 50e6}};
  }
};

const auto kRigs =
    ::testing::Values(RigMaker{ThePair().driver, [] { return std::make_unique<PairRig>(); }});
const auto kNetworks = ::testing::Values(Network{ThePair().driver, [] { return PairEnd("a"); },
                                                 [] { return PairEnd("b"); }, "", "10.77.0.2:0"});

class DriverCalls : public Conformance {
 protected:
  void ExpectEcho(const Outcome& outcome, size_t size, uint64_t seed) {
    ASSERT_TRUE(RunUntil([&] { return outcome.done(); }));
    ASSERT_EQ(outcome.status(), absl::OkStatus());
    EXPECT_TRUE(outcome.text() == Pattern(*client_, size, seed).text());
  }
};

class Driver : public TransportContract {
 protected:
  static constexpr size_t kPage = 4096;

  void TearDown() override { munmap(memory_.data(), memory_.size()); }

  // A packet whose last `tail` bytes lie at `offset` in `memory_`.
  TxPacket Gathered(const std::string& datagram, size_t tail, size_t offset,
                    const internal::Registration* registration) {
    TxPacket packet = a_.Prepare(to_b_, datagram, datagram.size() - tail);
    std::ranges::copy(packet.tail, &memory_[offset]);
    packet.tail = memory_.subspan(offset, tail);
    packet.tail_memory = registration;
    return packet;
  }

  bool AwaitReclaim() {
    return Eventually([&] { return a_->Reclaim(/*force=*/true) == 0; });
  }

  const std::span<std::byte> memory_{
      static_cast<std::byte*>(
          mmap(nullptr, 64 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
      64 * kPage};
};

INSTANTIATE_TEST_SUITE_P(Dpdk, TransportContract, kNetworks, ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Dpdk, Driver, kNetworks, ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Dpdk, Conformance, kRigs, ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Dpdk, DriverCalls, kRigs, ::testing::PrintToStringParamName());

TEST_P(Driver, CarriesTheMtuThatWasAskedFor) {
  const std::string datagram = Datagram(ThePair().mtu - 28, 1);
  EXPECT_EQ(a_->properties().max_packet, datagram.size());
  a_.Send(to_b_, datagram);
  EXPECT_TRUE(b_.Next().bytes == datagram);
}

TEST_P(Driver, TailsArriveIntactAndMayBeReusedOnceReclaimed) {
  const auto registration = a_->Register(memory_).value();
  size_t tails = 0;
  // Odd and even heads and tails, since the checksum spans both.
  for (size_t round = 0; round < 40; ++round) {
    std::vector<std::string> datagrams;
    std::vector<TxPacket> packets;
    for (size_t i = 0; i <= round; ++i) {
      const size_t tail = 1024 + round + i / 2;
      datagrams.push_back(Datagram(1 + i + tail, round));
      packets.push_back(Gathered(datagrams.back(), tail, i * 2001, registration.get()));
      tails += tail;
    }
    a_->Send(packets);
    ASSERT_TRUE(AwaitReclaim());
    std::ranges::fill(memory_, std::byte{0xee});
    ASSERT_TRUE(b_.NextBytes(datagrams.size()) == datagrams) << round;
  }
  EXPECT_EQ(a_->counters().tail_bytes_copied, ThePair().zero_copy ? 0 : tails);
  EXPECT_EQ(b_->counters().receive_drops, 0U);
}

TEST_P(Driver, TailsThatTheDeviceCannotReadAreCopied) {
  // Neither of its ends is on a page boundary.
  const auto registration = a_->Register(memory_.subspan(100, 4 * kPage)).value();
  const auto overlapping = a_->Register(memory_.first(2 * kPage)).value();
  const auto foreign = b_->Register(memory_.last(kPage)).value();
  const std::string datagram = Datagram(1200, 1);
  const std::array packets = {
      Gathered(datagram, 1100, 100, registration.get()),
      Gathered(datagram, 1100, 4 * kPage - 1000, registration.get()),
      Gathered(datagram, 1100, kPage, overlapping.get()),
      Gathered(datagram, 1100, 63 * kPage, foreign.get()),
      Gathered(datagram, 1100, 10 * kPage, nullptr),
      Gathered(datagram, 1100, 2 * kPage, registration.get()),
  };
  a_->Send(packets);
  EXPECT_TRUE(b_.NextBytes(packets.size()) == std::vector(packets.size(), datagram));
  ASSERT_TRUE(AwaitReclaim());
  // A driver that is software reads any memory, and needs no registration.
  const size_t copied = !ThePair().zero_copy ? 6 : (registration != nullptr ? 5 : 0);
  EXPECT_EQ(a_->counters().tail_bytes_copied, copied * 1100);
}

TEST_P(Driver, NewMemoryAtAnOldAddressSendsItsOwnBytes) {
  // More rounds than DPDK has room for ranges.
  for (size_t round = 0; round < 150; ++round) {
    ASSERT_EQ(madvise(memory_.data(), memory_.size(), MADV_DONTNEED), 0);
    const auto registration = a_->Register(memory_).value();
    const std::string datagram = Datagram(1400, round);
    const TxPacket packet = Gathered(datagram, 1300, 0, registration.get());
    a_->Send({&packet, 1});
    ASSERT_TRUE(b_.Next().bytes == datagram) << round;
    ASSERT_TRUE(AwaitReclaim());
  }
  EXPECT_EQ(a_->counters().tail_bytes_copied, ThePair().zero_copy ? 0 : 150 * 1300);
}

TEST_P(Driver, SleepsWithInterruptsAndNapsWithout) {
  const Instant until = Instant::clock::now() + std::chrono::milliseconds(200);
  size_t wakings = 0;
  for (; Instant::clock::now() < until; ++wakings) {
    b_->Wait(until);
    b_.Poll();
  }
  // A slow machine only makes these fewer.
  EXPECT_LT(wakings, ThePair().interrupts ? 20U : 400U);
  EXPECT_EQ(b_->properties().max_sleep > std::chrono::milliseconds(1), ThePair().interrupts);
}

// Only `Wait(kNever)` is used, so one lost interrupt or hand-over would hang this.
TEST_P(Driver, EverySleeperOnAPortIsWokenForItsOwn) {
  constexpr size_t kRounds = 100;
  std::vector<Peer> sleepers;
  std::vector<Route> routes;
  for (int i = 0; i < 3; ++i) routes.push_back(a_.RouteTo(sleepers.emplace_back(*factory_b_, "")));
  std::vector<std::jthread> threads;
  threads.reserve(sleepers.size());
  for (Peer& sleeper : sleepers) {
    threads.emplace_back([&sleeper] {
      for (size_t round = 0; round < 2 * kRounds; ++round) {
        for (; sleeper.waiting() == 0; sleeper.Poll()) sleeper->Wait(kNever);
        const Peer::Received request = sleeper.Next();
        sleeper.Send(request.from, request.bytes);
      }
    });
  }
  for (size_t round = 0; round < kRounds; ++round) {
    for (const Route& route : routes) {
      a_.Send(route, Datagram(50, round));
      EXPECT_EQ(a_.Next().bytes, Datagram(50, round));
      // From the same port, this one never passes through the device.
      b_.Send(route, "next door");
      EXPECT_EQ(b_.Next().bytes, "next door");
    }
  }
}

TEST_P(Driver, AnotherEventLoopMissesNothing) {
  pollfd descriptor = {b_->Descriptor(), POLLIN};
  // One datagram, and more than one Receive() returns.
  for (const size_t count : {1, 100, 1, 33}) {
    const std::vector<std::string> burst(count, Datagram(30, count));
    a_.SendBurst(to_b_, burst);
    for (; b_.waiting() < count; b_.Poll()) {
      const int ready = poll(&descriptor, 1, ThePair().interrupts ? 30'000 : 1);
      ASSERT_TRUE(ready != 0 || !ThePair().interrupts);
    }
    EXPECT_EQ(b_.NextBytes(count), burst);
  }
}

TEST_P(Driver, EachEndpointHasAQueueWhileThereAreAny) {
  const auto received = [] {
    rte_eth_stats stats{};
    EXPECT_EQ(rte_eth_stats_get(1, &stats), 0);
    return std::to_array(stats.q_ipackets);
  };
  // Returns the queue that took most of a burst for `peer`.
  const auto queue_of = [&](Peer& peer) {
    const Route route = a_.RouteTo(peer);
    auto counts = received();
    a_.SendBurst(route, std::vector<std::string>(100, "steer me"));
    EXPECT_EQ(peer.NextBytes(100).back(), "steer me");
    std::ranges::transform(received(), counts, counts.begin(), std::minus());
    return std::ranges::max_element(counts) - counts.begin();
  };
  Peer second(*factory_b_, ""), third(*factory_b_, "");
  // Where a hash picks the queue, the burst need only arrive.
  const auto expect_queue = [&](Peer& peer, int if_steered) {
    const auto queue = queue_of(peer);
    EXPECT_TRUE(ThePair().spreads || queue == (ThePair().steers ? if_steered : 0)) << queue;
  };
  expect_queue(b_, 1);
  expect_queue(second, 2);
  expect_queue(third, 0);

  b_.Close();
  Peer successor(*factory_b_, "");
  expect_queue(successor, 1);
}

TEST_P(Driver, LinkThatWasDownWhileItsRingFilledWorksAgain) {
  const auto registration = a_->Register(memory_).value();
  ASSERT_TRUE(ThePair().set_link(false));
  for (int i = 0; i < 3000; ++i) {
    const TxPacket packet = Gathered(Datagram(1400, 1), 1300, 0, registration.get());
    a_->Send({&packet, 1});
  }
  b_.Poll();
  EXPECT_EQ(b_.waiting(), 0U);

  ASSERT_TRUE(ThePair().set_link(true));
  // Each way, since the two ends saw different faults.
  const auto gets_through = [](Peer& from, const Route& route, Peer& to) {
    return Eventually([&] {
      from.Send(route, "again");
      to.Poll();
      bool arrived = false;
      while (to.waiting() > 0) arrived |= to.Next().bytes == "again";
      return arrived;
    });
  };
  EXPECT_TRUE(gets_through(a_, to_b_, b_));
  EXPECT_TRUE(gets_through(b_, b_.RouteTo(a_), a_));
  EXPECT_TRUE(AwaitReclaim());
}

TEST_P(DriverCalls, LargeRequestIsCopiedOnlyWhereItMustBe) {
  constexpr size_t kSize = 4 << 20;
  ExpectEcho(Start(session_, kEcho, Pattern(*client_, kSize, 1)), kSize, 1);
  const uint64_t copied = client_->stats().tx_bytes_copied;
  std::cout << "copied " << copied << " of " << kSize << " bytes\n";
  if (ThePair().zero_copy) {
    EXPECT_LT(copied, kSize / 50);  // Only pieces that are too short to be worth gathering.
  } else {
    EXPECT_GE(copied, kSize);
  }
  EXPECT_TRUE(RunUntil([&] { return client_->stats().buffers_in_use == 0; }));
}

TEST_P(DriverCalls, CallsSurviveTheLinkGoingDownAndUp) {
  constexpr size_t kSize = 1 << 20;
  for (uint64_t flap = 0; flap < 3; ++flap) {
    const uint64_t received = server_->stats().packets_received;
    const Outcome interrupted = Start(session_, kEcho, Pattern(*client_, kSize, flap));
    ASSERT_TRUE(RunUntil([&] { return server_->stats().packets_received > received + 20; }));

    ASSERT_TRUE(ThePair().set_link(false));
    // Long enough for loss timers to fire, and for a stalled queue to be given up.
    const Instant dawn = client_->Now() + std::chrono::milliseconds(250);
    const Outcome begun_in_the_dark = Start(session_, kEcho, Pattern(*client_, 100, flap));
    EXPECT_TRUE(RunUntil([&] { return client_->Now() >= dawn; }));
    EXPECT_FALSE(begun_in_the_dark.done());

    ASSERT_TRUE(ThePair().set_link(true));
    ExpectEcho(interrupted, kSize, flap);
    ExpectEcho(begun_in_the_dark, 100, flap);
  }
  EXPECT_TRUE(RunUntil([&] { return client_->stats().buffers_in_use == 0; }));
}

TEST_P(DriverCalls, EndpointDestroyedOnADeadLinkReleasesMemoryOrSaysWhyNot) {
  alignas(4096) static std::array<std::byte, 64 << 10> memory;
  static bool released = false, warned = false;
  Restart({}, [](EndpointOptions& options) {
    options.log = [](LogLevel, std::string_view line) {
      warned |= line.find("never released") != line.npos;
    };
  });
  ExpectEcho(Start(session_, kEcho, Pattern(*client_, 100'000, 1)), 100'000, 1);
  ASSERT_TRUE(ThePair().set_link(false));
  Start(session_, kEcho,
        Must(Must(client_->RegisterMemory(memory)).Wrap(memory, [] { released = true; })));
  client_->Poll();
  client_.reset();
  EXPECT_NE(released, warned);
  ASSERT_TRUE(ThePair().set_link(true));
}

}  // namespace
}  // namespace flit::testing
