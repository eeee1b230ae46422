// Which replica gets a call, and how replicas leave and come back.
#include "flit/tests/sim/dice.h"
#include "tests/rpc/cluster/sim_replicas.h"

namespace flit::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

using Spreading = ThreeReplicas;

TEST_F(Spreading, RoundRobinIsEvenFromTheFirstCall) {
  set_ = MakeSet({.balancing = Balancing::kRoundRobin});
  for (int i = 0; i < 300; ++i) set_.Call(kWho, {}, nullptr);
  network.RunFor(10ms);
  for (const SimReplica& replica : replicas) EXPECT_EQ(replica.calls, 100);
}

TEST_F(Spreading, TheLessLoadedOfTwoFavoursTheQuick) {
  for (SimReplica& replica : replicas) replica.delay = 1ms;
  Load(30);
  EXPECT_THAT(SharesOver(200ms), Each(DoubleNear(1. / 3, 0.03)));
  replicas[0].delay = 4ms;
  EXPECT_LT(SharesOver(200ms)[0], 0.15);
  EXPECT_EQ(set_.stats().ejections, 0U);
}

TEST_F(Spreading, AKeyKeepsItsReplicaInEveryClientAndMovesOnlyWhenThatLeaves) {
  const auto owners = [&] {
    std::string all;
    for (int key = 0; key < 600; ++key) all += Who({.hash_key = "user" + std::to_string(key)});
    return all;
  };
  const std::string first = owners();
  for (const char owner : {'0', '1', '2'}) EXPECT_NEAR(std::ranges::count(first, owner), 200, 45);
  std::ranges::reverse(addresses);
  set_ = MakeSet();
  std::ranges::reverse(addresses);
  EXPECT_EQ(owners(), first);

  Drain(1);
  const std::string without = owners();
  ASSERT_EQ(without.size(), first.size());
  for (size_t key = 0; key < first.size(); ++key)
    EXPECT_EQ(without[key] == first[key], first[key] != '1') << key;
  Restart(1);
  network.RunFor(500ms);
  EXPECT_EQ(owners(), first);
}

TEST_F(Spreading, AFailingReplicaIsTakenOutAndProbedBackIn) {
  replicas[2].fault = [](Request& request) {
    std::move(request).Fail(absl::InternalError("disk"));
  };
  Load(4);
  network.RunFor(50ms);
  EXPECT_EQ(StateOf(2), ReplicaState::kEjected);
  network.RunFor(10s);
  EXPECT_LT(errors_.size(), 50U);
  replicas[2].fault = nullptr;
  ASSERT_TRUE(network.RunUntil([&] { return StateOf(2) == ReplicaState::kServing; }, 20s));
  EXPECT_THAT(SharesOver(200ms), Each(DoubleNear(1. / 3, 0.05)));
}

TEST_F(Spreading, ASlowReplicaIsTakenOutAndProbedBackIn) {
  Load(2);
  network.RunFor(100ms);
  replicas[1].delay = 40ms;
  network.RunFor(400ms);
  EXPECT_EQ(StateOf(1), ReplicaState::kEjected);
  EXPECT_EQ(SharesOver(100ms)[1], 0);
  replicas[1].delay = {};
  network.RunFor(2s);
  EXPECT_THAT(SharesOver(500ms), Each(DoubleNear(1. / 3, 0.05)));
  EXPECT_THAT(errors_, IsEmpty());
}

TEST_F(Spreading, TroubleThatAllHaveEjectsNone) {
  Load(8);
  network.RunFor(100ms);
  for (SimReplica& replica : replicas) replica.delay = 100ms;
  network.RunFor(3s);
  for (SimReplica& replica : replicas)
    replica.fault = [](Request& request) { std::move(request).Fail(absl::InternalError("bug")); };
  network.RunFor(1s);
  EXPECT_EQ(set_.stats().ejections, 0U);
}

TEST_F(Spreading, EvenOverloadLeavesEveryReplicaAtWork) {
  // Each serves a call a millisecond, and refuses those that would wait over twenty.
  std::vector<Instant> free_at(3);
  int served = 0;
  for (int i = 0; i < 3; ++i) {
    replicas[i].fault = [&, i](Request& request) {
      if (free_at[i] > network.Now() + 20ms)
        return std::move(request).Refuse(absl::ResourceExhaustedError("busy"));
      free_at[i] = std::max(free_at[i], network.Now()) + 1ms;
      ++served;
      replicas[i].endpoint->RunAfter(
          free_at[i] - network.Now(),
          [request = std::move(request)]() mutable { std::move(request).Reply(); });
    };
  }
  for (const int load : {2, 10}) {
    for (const Balancing balancing : {Balancing::kLessLoaded, Balancing::kRoundRobin}) {
      set_ = MakeSet({.balancing = balancing});
      served = 0;
      for (int ms = 0; ms < 3000; ++ms) {
        for (int call = 0; call < 3 * load; ++call) set_.Call(kWho, {}, nullptr);
        network.RunFor(1ms);
      }
      EXPECT_GT(served, 0.97 * 9000) << load;
      network.RunFor(100ms);
      for (int i = 0; i < 3; ++i) EXPECT_EQ(StateOf(i), ReplicaState::kServing) << load;
    }
  }
}

TEST_F(Spreading, CallsThatAreSlowOnEveryReplicaEjectNone) {
  Dice dice(1);
  for (int ms = 0; ms < 60'000; ++ms) {
    for (SimReplica& replica : replicas) replica.delay = dice.Chance(0.2) ? 200ms : 0ms;
    set_.Call(kWho, {}, nullptr);
    network.RunFor(1ms);
  }
  EXPECT_EQ(set_.stats().ejections, 0U);
}

TEST_F(Spreading, AKeyKeepsItsReplicaWhenSessionsAreRenewed) {
  for (int key = 0; key < 10; ++key) {
    const std::string owner = Who({.hash_key = key});
    client_host.Pause(40s);
    network.RunFor(40s - 1ns);
    EXPECT_EQ(Who({.hash_key = key}), owner);
  }
  EXPECT_GE(set_.session(addresses[0])->stats().reconnects, 5U);
}

TEST_F(Spreading, AReplicaThatIsNotServingGetsNoCalls) {
  Load(4);
  replicas[0].endpoint->SetServing(false);
  network.RunFor(1100ms);
  EXPECT_EQ(SharesOver(100ms)[0], 0);
  EXPECT_EQ(StateOf(0), ReplicaState::kNotServing);
  replicas[0].endpoint->SetServing(true);
  network.RunFor(110ms);
  EXPECT_GT(SharesOver(100ms)[0], 0.25);
  EXPECT_THAT(errors_, IsEmpty());
}

TEST_F(Spreading, AResolversChangesLoseNoCall) {
  Replicas::Publish publish;
  int asked = 0;
  set_ = Must(ReplicaSet::Create(*client, Replicas::FromResolver([&](Replicas::Publish given) {
    publish = std::move(given);
    ++asked;
  })));
  replicas[0].delay = 5ms;
  Load(8);
  network.RunFor(6s);
  EXPECT_EQ(asked, 1);
  publish(std::vector{addresses[0]});
  EXPECT_EQ(SharesOver(50ms)[0], 1);
  publish(absl::UnavailableError("the registry is down"));
  publish(std::vector<std::string>{"no port"});
  EXPECT_EQ(SharesOver(50ms)[0], 1);
  publish(std::vector{addresses[1], addresses[2]});
  EXPECT_LT(SharesOver(50ms)[0], 0.01);
  network.RunFor(5s);
  EXPECT_EQ(asked, 2);
  EXPECT_EQ(replicas[0].endpoint->stats().server_sessions, 0U);
  EXPECT_THAT(errors_, IsEmpty());
}

TEST_F(Spreading, APinHoldsWhileItsReplicaCanBeReached) {
  set_.Pin(addresses[2]);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Who(), "2");
  Drain(2);
  EXPECT_THAT(Who(), ::testing::AnyOf("0", "1"));
  EXPECT_EQ(Must(set_.session(addresses[1])->CallBlocking(kWho, {})).text(), "1");
  EXPECT_EQ(set_.session("other:1"), nullptr);
}

TEST_F(Spreading, ReplicasGivenToConnectAreAnErrorThatSaysWhatToUse) {
  Session wrong = client->Connect("r0:1,r1:1,r2:1");
  EXPECT_THAT(wrong.CallBlocking(kWho, {}).status(),
              DidNotRun(absl::StatusCode::kInvalidArgument, "flit::ReplicaSet"));
  EXPECT_EQ(wrong.state(), SessionState::kClosed);
  set_ = Must(ReplicaSet::Create(*client, {"r0:1,r1:1"}));
  EXPECT_THAT(Who(), ::testing::HasSubstr("each address by itself"));
}

TEST_F(Spreading, BadSettingsAreRefused) {
  const auto error = [&](Replicas list, const ReplicaSetOptions& bad = {}) {
    return ReplicaSet::Create(*client, std::move(list), bad).status().ToString();
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(error(std::vector<std::string>()), HasSubstr("empty"));
  EXPECT_THAT(error({"r0:1", "r1"}), HasSubstr("r1"));
  EXPECT_THAT(error(Replicas::FromDns("name")), HasSubstr("INVALID_ARGUMENT"));
  EXPECT_THAT(error(Replicas::FromResolver(nullptr)), HasSubstr("resolver"));
  EXPECT_THAT(error(addresses, {.max_attempts = 0}), HasSubstr("max_attempts"));
  EXPECT_THAT(error(addresses, {.hedge_after = 0s}), HasSubstr("hedge_after"));
}

}  // namespace
}  // namespace flit::testing
