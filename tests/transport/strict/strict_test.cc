// What only the strict driver can show: paused queues, resets, and the kernel's share of a port.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <thread>

#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/dpdk_pair.h"
#include "flit/tests/transport/peer.h"
#include "flit/transport/dpdk/dpdk.h"
#include "tests/transport/strict/nic.h"

namespace flit::testing::strict {
namespace {

template <typename Use>
auto WithNic(uint16_t id, Use use) {
  const std::lock_guard lock(TheLock());
  return use(TheNics()[id]);
}

void SetPaused(uint16_t id, bool is_paused) {
  WithNic(id, [&](Nic& nic) {
    nic.is_paused = is_paused;
    for (SendQueue& queue : nic.send_queues) nic.Transmit(queue);
  });
}

// Returns once the NIC is running again.
void Hang(uint16_t id, int starts_to_refuse) {
  const uint64_t starts = WithNic(id, [&](Nic& nic) {
    nic.has_hung = true;
    nic.starts_to_refuse = starts_to_refuse;
    if (!TheModel().has_watchdog) nic.AskForReset();
    return nic.starts;
  });
  ASSERT_TRUE(
      Eventually([&] { return WithNic(id, [&](Nic& nic) { return nic.starts > starts; }); }));
}

class Strict : public ::testing::Test {
 protected:
  Peer a_{*PairEnd("a"), ""};
  Peer b_{*PairEnd("b"), ""};
  const internal::Route to_b_ = a_.RouteTo(b_);
};

TEST_F(Strict, TailIsNotReclaimedBeforeTheNicHasReadIt) {
  alignas(4096) static std::array<std::byte, 128 << 10> memory;
  const auto registration = a_->Register(memory).value();
  // Each count leaves a different remainder of a batch.
  for (size_t count = 1; count <= 40; ++count) {
    SetPaused(0, true);
    std::vector<std::string> datagrams;
    for (size_t i = 0; i < count; ++i) {
      datagrams.push_back(Datagram(1300, count + i));
      internal::TxPacket packet = a_.Prepare(to_b_, datagrams.back(), 100);
      std::ranges::copy(packet.tail, &memory[i * 2000]);
      packet.tail = std::span(memory).subspan(i * 2000, 1200);
      packet.tail_memory = registration.get();
      a_->Send({&packet, 1});
    }
    // This is long enough for the first fillers.
    const Instant until = Instant::clock::now() + std::chrono::milliseconds(2);
    do {
      ASSERT_EQ(a_->Reclaim(/*force=*/true), ThePair().zero_copy ? count : 0);
    } while (Instant::clock::now() < until);
    if (!ThePair().zero_copy) memory.fill(std::byte{0xee});
    SetPaused(0, false);
    ASSERT_TRUE(b_.NextBytes(count) == datagrams) << count;
    ASSERT_TRUE(Eventually([&] { return a_->Reclaim(/*force=*/true) == 0; }));
  }
}

TEST_F(Strict, FlowsOnEveryQueueWakeTheirEndpoint) {
  const auto received = [] {
    return WithNic(1, [](Nic& nic) {
      return std::array{nic.receive_queues[0].received, nic.receive_queues[1].received,
                        nic.receive_queues[2].received};
    });
  };
  const auto before = received();
  for (uint16_t port = 2000; port < 2012; ++port) {
    Peer sender(*PairEnd("a"), "10.77.0.1:" + std::to_string(port));
    const internal::Route route = sender.RouteTo(b_);
    pollfd descriptor = {b_->Descriptor(), POLLIN};
    do b_.Poll();
    while (IsReadable(descriptor.fd));
    sender.Send(route, "wake up");
    EXPECT_TRUE(IsReadable(descriptor.fd) ||
                b_->properties().max_sleep <= std::chrono::milliseconds(1));
    EXPECT_EQ(b_.Next().bytes, "wake up");
  }
  for (size_t queue = 0; queue < before.size(); ++queue)
    EXPECT_EQ(received()[queue] > before[queue], ThePair().spreads || queue == 1) << queue;
}

TEST_F(Strict, KernelKeepsItsTrafficOnASharedPort) {
  const auto for_kernel = [] { return WithNic(1, [](Nic& nic) { return nic.frames_for_kernel; }); };
  const uint64_t before = for_kernel();
  a_.Send(a_.RouteTo("10.77.0.2:53", b_), "for the kernel");
  a_.Send(to_b_, "for Flit");
  EXPECT_EQ(b_.Next().bytes, "for Flit");
  b_.Close();
  a_.Send(to_b_, "for the kernel again");
  EXPECT_EQ(for_kernel() - before, TheModel().is_bifurcated ? 2U : 0U);
}

TEST_F(Strict, EalLeavesItsLcoresToFlitsThreads) {
  EXPECT_EQ(rte_get_next_lcore(UINT_MAX, /*skip_main=*/1, /*wrap=*/0), RTE_MAX_LCORE);
  std::thread([&] {
    b_.Poll();
    EXPECT_NE(rte_lcore_id(), LCORE_ID_ANY);
  }).join();
}

// An echo server that sleeps on a thread of its own, and counts its calls.
class StrictCalls : public ::testing::Test {
 protected:
  static constexpr MethodId kMethod = 1;

  StrictCalls() { PairEnd("a"); }

  void Start(EndpointOptions server, EndpointOptions client) {
    const auto serve = [this](Endpoint& endpoint, int) {
      endpoint.Handle(kMethod, [this](Request request) {
        ++runs_;
        Echo(std::move(request));
      });
    };
    server_.emplace(
        Must(Server::Start({.listen = "10.77.0.2:0", .endpoint = std::move(server)}, serve)));
    client_.emplace(Must(Endpoint::Create(client)));
    session_.emplace(client_->Connect(server_->address()));
  }

  void ExpectEcho(size_t size) {
    const MsgBuf request = Pattern(*client_, size, ++calls_);
    const absl::StatusOr<MsgBuf> reply =
        session_->CallBlocking(kMethod, client_->Copy(request.text()), {.timeout = kForever});
    ASSERT_EQ(reply.status(), absl::OkStatus());
    EXPECT_TRUE(reply->text() == request.text());
    EXPECT_EQ(runs_, calls_);
  }

  std::atomic<size_t> runs_ = 0;
  size_t calls_ = 0;
  std::optional<Server> server_;
  std::optional<Endpoint> client_;
  std::optional<Session> session_;
};

TEST_F(StrictCalls, CallsOutliveResetsOfEitherNic) {
  Start({.transport = "b"}, {.transport = "a"});
  ExpectEcho(1);
  std::atomic<bool> is_done = false;
  const std::jthread trouble([&] {
    for (int round = 0; round < 6; ++round) {
      for (const size_t runs = runs_; runs_ == runs;) std::this_thread::yield();
      Hang(round % 2, /*starts_to_refuse=*/round / 2);
    }
    is_done = true;
  });
  while (!is_done) ExpectEcho(300'000);
  ExpectEcho(300'000);
  EXPECT_EQ(WithNic(1, [](Nic& nic) { return nic.rules.size(); }), ThePair().steers ? 1U : 0U);
  EXPECT_TRUE(Eventually([&] {
    client_->Poll();
    return client_->stats().buffers_in_use == 0;
  }));
}

TEST_F(StrictCalls, TwoRailsShareALargeCallAndOutliveTheLossOfOne) {
  for (const int port : {2, 3}) {
    ASSERT_EQ(RegisterDpdk({.port = std::to_string(port),
                            .address = "10.78.0." + std::to_string(port) + ThePair().prefix,
                            .gateway = TheModel().is_routed ? "10.78.0.254" : "",
                            .name = port == 2 ? "c" : "d"}),
              absl::OkStatus());
  }
  Start({.transport = "b", .rails = {{.transport = "d", .address = "10.78.0.3:0"}}},
        {.transport = "a", .rails = {{.transport = "c"}}});
  ASSERT_TRUE(Eventually([&] {
    ExpectEcho(2 << 20);
    const std::vector<RailStats> rails = session_->stats().rails;
    return rails.at(0).bytes != 0 && rails.at(1).bytes != 0;
  }));
  WithNic(2, [](Nic& nic) { nic.has_link = false; });
  ExpectEcho(2 << 20);
}

TEST_F(Strict, MtuIsRefusedOnlyIfTheDriverCannotSetIt) {
  const absl::Status status =
      RegisterDpdk({.port = "4", .address = "10.79.0.1/24", .mtu = 9000, .name = "jumbo"});
  if (TheModel().has_set_mtu && TheModel().max_mtu > 9000 && !TheModel().is_bifurcated) {
    EXPECT_EQ(status, absl::OkStatus());
  } else {
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(status.message(), ::testing::HasSubstr("MTU"));
  }
}

TEST_F(Strict, SleeperIsWokenAfterAReset) {
  std::jthread sleeper([&] {
    for (size_t round = 0; round < 3; ++round) {
      for (; b_.waiting() == 0; b_.Poll()) b_->Wait(kNever);
      const Peer::Received request = b_.Next();
      b_.Send(request.from, request.bytes);
    }
  });
  for (size_t round = 0; round < 3; ++round) {
    Hang(1, 0);
    ASSERT_TRUE(Eventually([&] {
      return WithNic(1, [](Nic& nic) {
        return nic.mac_change == 0 && nic.rules.size() == (ThePair().steers ? 1U : 0U);
      });
    }));
    a_.Send(to_b_, Datagram(10, round));
    EXPECT_EQ(a_.Next().bytes, Datagram(10, round));
  }
}

}  // namespace
}  // namespace flit::testing::strict
