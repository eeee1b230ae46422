// Goodput and latency on paths that reorder, lose, lengthen and mark, and beside dead peers.
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using wire::FrameType;
using namespace std::chrono_literals;

constexpr size_t kEightMiB = 8 << 20;

class RoughPaths : public SimPair {
 protected:
  // Moves `size` bytes in each of `calls` calls, one after another. Gives bits a second.
  double Goodput(Session& session, bool replies, size_t size, int calls) {
    server_->Handle(++method_, [bytes = server_->Allocate(replies ? size : 0).Share()](Request r) {
      std::move(r).Reply(bytes);
    });
    const SharedBuf request = client_->Allocate(replies ? 0 : size).Share();
    const Instant start = network_.Now();
    for (int i = 0; i < calls; ++i)
      EXPECT_EQ(session.CallBlocking(method_, request).status(), absl::OkStatus());
    return 8.0 * size * calls / std::chrono::duration<double>(network_.Now() - start).count();
  }

  // The share of a clean path's goodput that a new session keeps.
  double ShareKept(const sim::Faults& faults, bool replies) {
    network_.Heal();
    Boot();
    const double clean = Goodput(session_, replies, kEightMiB, 2);
    EXPECT_EQ(network_.SetFaults(faults), absl::OkStatus());
    Boot();
    return Goodput(session_, replies, kEightMiB, 6) / clean;
  }

  void SetFaults(const sim::Faults& faults) {
    ASSERT_EQ(network_.SetFaults(faults), absl::OkStatus());
  }

  MethodId method_ = 100;
};

TEST_F(RoughPaths, JitterCostsLittleAndCausesFewResends) {
  for (const bool replies : {false, true}) {
    for (const Duration jitter : {3us, 5us}) {
      EXPECT_GT(ShareKept({.reordering = 1, .reorder_delay = jitter}, replies), 0.95) << replies;
      EXPECT_LT(session_.stats().retransmits, 10);
      EXPECT_GT((replies ? client_ : server_)->stats().packets_reordered, 1000);
    }
  }
}

TEST_F(RoughPaths, ReorderingDeeperThanAnAcknowledgementIsNoLoss) {
  const CongestionOptions wide = {.session_credit_bytes = 800 << 10};
  SetFaults({.reordering = 1, .reorder_delay = 250us, .added_delay = 250us});
  Boot({.congestion = wide}, {.congestion = wide});
  for (const bool replies : {false, true}) {
    Goodput(session_, replies, kEightMiB, 2);
    const uint64_t before = session_.stats().retransmits;
    EXPECT_GT(Goodput(session_, replies, 4 * kEightMiB, 1), 5e9) << replies;
    EXPECT_EQ(session_.stats().retransmits, before);
  }
}

TEST_F(RoughPaths, PacketsThatComeFarTooLateAreNotWaitedFor) {
  for (const bool replies : {false, true})
    EXPECT_GT(ShareKept({.long_delay = 0.01, .longest_delay = 5ms}, replies), 0.75) << replies;
}

TEST_F(RoughPaths, ALinkStopsWaitingOnceItsPathKeepsOrder) {
  SetFaults({.reordering = 1, .reorder_delay = 5us});
  Goodput(session_, /*replies=*/false, kEightMiB, 1);
  network_.Heal();
  network_.RunFor(2s);
  const uint64_t before = server_->stats().packets_reordered;
  Lose(FrameType::kCallPiece);
  Goodput(session_, /*replies=*/false, kEightMiB, 1);
  EXPECT_EQ(server_->stats().packets_reordered, before);
}

TEST_F(RoughPaths, RandomLossCostsLittleMoreThanTheLostPackets) {
  for (const bool replies : {false, true}) {
    EXPECT_GT(ShareKept({.loss = 0.01}, replies), 0.93) << replies;
    EXPECT_GT(ShareKept({.loss = 0.05}, replies), 0.75) << replies;
    EXPECT_EQ(session_.stats().packet_bytes, 4096);
    EXPECT_GT(ShareKept({.loss = 0.01, .reordering = 1, .reorder_delay = 3us}, replies), 0.9);
  }
}

TEST_F(RoughPaths, ALoneCallRecoversFromALossInAFewRoundTrips) {
  SetFaults({.loss = 0.01});
  std::vector<Duration> times;
  for (int i = 0; i < 5000; ++i) {
    const Instant start = network_.Now();
    ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
    times.push_back(network_.Now() - start);
  }
  std::ranges::sort(times);
  EXPECT_LT(times[4950], 5 * times[2500]);
}

TEST_F(RoughPaths, LostRepliesSlowTheSession) {
  int replies = 0;
  network_.SetFilter([&](const sim::Datagram& datagram) {
    return !Carries(datagram, FrameType::kReply) || ++replies % 3 != 0;
  });
  for (int round = 0; round < 30; ++round) {
    std::vector<Outcome> calls(32);
    for (Outcome& call : calls) call = Fetch(session_, 1000);
    SIM_AWAIT(AllDone(calls));
  }
  EXPECT_LT(session_.stats().rate_bits_per_s, 5e9);
}

TEST_F(RoughPaths, APathThatBecomesLongerIsSoonAsFastAsForANewSession) {
  for (const Duration longer : {60us, 500us}) {
    network_.Heal();
    Boot();
    Goodput(session_, /*replies=*/false, 1 << 20, 5);
    SetFaults({.added_delay = longer});
    // Short calls keep the simulation quick once the session has recovered.
    for (const Instant end = network_.Now() + 2500ms; network_.Now() < end; network_.RunFor(10ms))
      Goodput(session_, /*replies=*/false, 256 << 10, 1);
    Session fresh = client_->Connect("server:1");
    Goodput(fresh, /*replies=*/false, 1 << 20, 1);
    EXPECT_GT(Goodput(session_, false, 1 << 20, 10), 0.95 * Goodput(fresh, false, 1 << 20, 10));
  }
}

TEST_F(RoughPaths, RandomLossIsStillExcusedOnAPathThatHasBecomeALittleLonger) {
  const CongestionOptions small = {.session_credit_bytes = 64 << 10};
  Boot({.congestion = small}, {.congestion = small});
  Goodput(session_, /*replies=*/false, 1 << 20, 1);
  SetFaults({.added_delay = 10us});
  const double clean = Goodput(session_, /*replies=*/false, kEightMiB, 1);
  SetFaults({.loss = 0.03, .added_delay = 10us});
  for (const Instant end = network_.Now() + 3s; network_.Now() < end; network_.RunFor(10ms))
    Goodput(session_, /*replies=*/false, 256 << 10, 1);
  EXPECT_GT(Goodput(session_, /*replies=*/false, kEightMiB, 4), 0.75 * clean);
}

TEST_F(RoughPaths, CallsStuckOnADeadServerLeaveOthersTheirReplyGrant) {
  Endpoint& dead = AddClient({.listen = "extra0:1"});
  Session stuck = client_->Connect(dead.address());
  SIM_AWAIT(stuck.state() == SessionState::kConnected);
  int pulls = 0;
  network_.SetFilter([&](const sim::Datagram& datagram) {
    pulls += Carries(datagram, FrameType::kPull) ? 1 : 0;
    return datagram.to != "extra0:1";
  });
  for (int i = 0; i < 1000; ++i) stuck.Call(kEcho, {}, {});
  network_.RunFor(10ms);
  const Outcome call = Fetch(session_, 1000);
  SIM_AWAIT(call.done());
  EXPECT_EQ(pulls, 0);
  EXPECT_EQ(stuck.stats().calls_in_flight + stuck.stats().backlog, 1000);
}

TEST_F(RoughPaths, DeadClientsThatWaitForMemoryAreDroppedTogether) {
  Boot({.limits = {.reassembly_bytes = 8 << 20}});
  std::vector<Session> doomed;
  for (int i = 0; i < 10; ++i) {
    Endpoint& client = AddClient();
    doomed.push_back(client.Connect("server:1"));
    doomed.back().Call(kEcho, client.Allocate(6 << 20), {});
  }
  SIM_AWAIT(server_->stats().active_handlers == 10);
  network_.SetFilter([](const sim::Datagram& d) { return !d.from.starts_with("extra"); });
  const Instant death = network_.Now();
  EXPECT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(6 << 20), {.timeout = 1min}).ok());
  EXPECT_LT(network_.Now() - death, 7500ms);
}

TEST_F(RoughPaths, InjectedJitterReordersOnAnyTransport) {
  Boot({}, {.inject_jitter = 10us});
  EXPECT_TRUE(HasPattern(Must(session_.CallBlocking(kEcho, Pattern(*client_, 1 << 20, 3))), 3));
  EXPECT_GT(client_->stats().packets_reordered, 50);
  EXPECT_GT(server_->stats().packets_reordered, 50);
}

TEST(Ecn, IsUsedOnlyIfBothEndsAllowItAndThenKeepsTheQueueShort) {
  for (const auto& [at_client, at_server] : {std::pair{true, true}, {true, false}, {false, true}}) {
    for (const bool replies : {false, true}) {
      sim::Network network = Must(sim::Network::Create({.mark_above_bytes = 30'000}));
      const sim::Link slow = {10e9};
      const auto open = [&](const std::string& name, bool receives, bool ecn) {
        const sim::Host host = Must(network.AddHost(name, {.link = receives ? slow : sim::Link()}));
        return Must(Endpoint::Create(
            {.transport = host.transport(), .listen = name + ":1", .congestion = {.ecn = ecn}}));
      };
      Endpoint server = open("server", !replies, at_server);
      Endpoint client = open("client", replies, at_client);
      ASSERT_EQ(network.Drive(server), absl::OkStatus());
      server.Handle(kEcho, [&](Request request) {
        std::move(request).Reply(server.Allocate(replies ? 4 * kEightMiB : 0));
      });
      Session session = client.Connect("server:1");
      const Instant start = network.Now();
      ASSERT_TRUE(session.CallBlocking(kEcho, client.Allocate(replies ? 0 : 4 * kEightMiB)).ok());
      const bool agreed = at_client && at_server;
      EXPECT_EQ(network.stats().marks != 0, agreed);
      EXPECT_EQ(client.stats().congestion_marks, network.stats().marks);
      if (!agreed) continue;
      EXPECT_LT(session.stats().rtt, 40us) << replies;
      EXPECT_LT(network.Now() - start, 32ms) << "27 ms at the link's rate";
    }
  }
}

}  // namespace
}  // namespace flit::testing
