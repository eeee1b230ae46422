// When a replica set retries or hedges a call, and when it must not.
#include "tests/rpc/cluster/sim_replicas.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

using Retrying = ThreeReplicas;

void RefuseAsBusy(Request& request) {
  std::move(request).Refuse(absl::ResourceExhaustedError("busy"));
}

TEST_F(Retrying, ARollingRestartFailsNoCallAndRunsEachOnce) {
  replicas[1].delay = 2ms;
  Load(64);
  for (int i = 0; i < 6; ++i) {
    network.RunFor(30ms);
    Drain(i % 3);
    network.RunFor(i * 10ms);
    Restart(i % 3);
  }
  network.RunFor(50ms);
  EXPECT_THAT(errors_, IsEmpty());
  EXPECT_LT(slowest_, 10ms);
  EXPECT_THAT(runs, ::testing::Each(::testing::Pair(::testing::_, 1)));
}

TEST_F(Retrying, NoIdempotentCallFailsOrTakes50MillisecondsThroughRestartsAndDeaths) {
  for (SimReplica& replica : replicas) replica.delay = 1ms;
  Load(64, /*idempotent=*/true);
  for (int i = 0; i < 3; ++i) {
    network.RunFor(50ms);
    Drain(i);
    Restart(i);
  }
  network.RunFor(50ms);
  replicas[0].host.Crash();
  network.RunFor(50ms);
  EXPECT_LT(slowest_, 5ms);
  // This one vanishes without even an ICMP error.
  network.Block(client_host, replicas[1].host);
  network.RunFor(6s);
  EXPECT_THAT(errors_, IsEmpty());
  EXPECT_LT(slowest_, 50ms);
  EXPECT_EQ(StateOf(0), ReplicaState::kDown);
  EXPECT_EQ(StateOf(1), ReplicaState::kDown);
}

TEST_F(Retrying, ACallThatMayHaveRunIsNotRetriedUnlessIdempotent) {
  for (SimReplica& replica : replicas)
    replica.fault = [](Request& request) { std::move(request).Fail(absl::UnavailableError("x")); };
  const auto calls = [&] { return replicas[0].calls + replicas[1].calls + replicas[2].calls; };
  Who();
  EXPECT_EQ(calls(), 1);
  for (SimReplica& replica : replicas) replica.calls = 0;
  Who({.idempotent = true});
  EXPECT_EQ(calls(), ReplicaSetOptions().max_attempts);
  for (const SimReplica& replica : replicas) EXPECT_GE(replica.calls, 1);
}

TEST_F(Retrying, TheStatusSpeaksForEveryAttempt) {
  for (SimReplica& replica : replicas) replica.fault = RefuseAsBusy;
  Who();
  EXPECT_THAT(status_, DidNotRun(StatusCode::kResourceExhausted, "busy"));
  bool is_first = true;
  for (SimReplica& replica : replicas) {
    replica.fault = [&](Request& request) {
      std::exchange(is_first, false) ? std::move(request).Fail(absl::UnavailableError("x"))
                                     : RefuseAsBusy(request);
    };
  }
  Who({.idempotent = true});
  EXPECT_THAT(status_, MayHaveRunWith(StatusCode::kResourceExhausted, "busy"));
}

TEST_F(Retrying, RetriesBackOffWithinTheDeadline) {
  set_ = MakeSet({.max_attempts = 100, .first_backoff = 8ms});
  std::vector<Instant> times;
  for (SimReplica& replica : replicas) {
    replica.fault = [&](Request& request) {
      times.push_back(network.Now());
      RefuseAsBusy(request);
    };
  }
  const Instant start = network.Now();
  Who({.timeout = 200ms});
  EXPECT_THAT(status_, DidNotRun(StatusCode::kResourceExhausted, "busy"));
  EXPECT_LE(network.Now() - start, 200ms);
  ASSERT_GE(times.size(), 5U);
  for (size_t i = 1; i < times.size(); ++i) {
    EXPECT_GE(times[i] - times[i - 1], 4ms * (1 << (i - 1)));
    EXPECT_LE(times[i] - times[i - 1], 8ms * (1 << (i - 1)) + 100us);
  }
}

TEST_F(Retrying, TheBudgetKeepsRetriesToATenth) {
  for (SimReplica& replica : replicas) replica.fault = RefuseAsBusy;
  Load(16);
  network.RunFor(1s);
  const ReplicaSetStats stats = set_.stats();
  EXPECT_NEAR(static_cast<double>(stats.retries), 0.1 * started_ + 110, 20);
  EXPECT_GT(stats.over_budget, started_ / 2U);
}

TEST_F(Retrying, OnlyAnIdempotentCallIsHedged) {
  set_ = MakeSet({.hedge_after = 4ms});
  const int home = std::stoi(Who({.hash_key = 7}));
  bool loser_was_cancelled = false;
  std::vector<Request> held;
  replicas[home].fault = [&](Request& request) {
    request.OnCancel([&] { loser_was_cancelled = true; });
    held.push_back(std::move(request));
  };
  MsgBuf buffer = set_.Allocate(100);
  const std::byte* const memory = buffer.data();
  const Instant start = network.Now();
  const MsgBuf reply = Must(set_.CallBlocking(
      kWho, {}, {.reply_buffer = std::move(buffer), .idempotent = true, .hash_key = 7}));
  EXPECT_NE(reply.text(), std::to_string(home));
  EXPECT_EQ(reply.data(), memory);
  EXPECT_GE(network.Now() - start, 4ms);
  EXPECT_LT(network.Now() - start, 7ms);
  network.RunFor(1ms);
  EXPECT_TRUE(loser_was_cancelled);

  Who({.timeout = 100ms, .hash_key = 7});
  EXPECT_THAT(status_, MayHaveRunWith(StatusCode::kDeadlineExceeded, ""));
  EXPECT_EQ(set_.stats().hedges, 1U);
}

TEST_F(Retrying, AHedgeThatMeetsSilenceIsHedgedInTurn) {
  for (int key = 0; key < 6; ++key) {
    network.Heal();
    network.RunFor(500ms);
    const int home = std::stoi(Who({.hash_key = key}));
    network.Block(client_host, replicas[home].host);
    network.Block(client_host, replicas[(home + 1) % 3].host);
    const Instant start = network.Now();
    EXPECT_EQ(Who({.idempotent = true, .hash_key = key}), std::to_string((home + 2) % 3));
    EXPECT_LT(network.Now() - start, 100ms);
  }
}

TEST_F(Retrying, ACallWithNoAttemptLeftWaitsForItsHedge) {
  set_ = MakeSet({.max_attempts = 2, .hedge_after = 2ms});
  const int home = std::stoi(Who({.hash_key = 7}));
  for (SimReplica& replica : replicas) replica.delay = 50ms;
  client->RunAfter(10ms, [&] { replicas[home].host.Crash(); });
  Who({.idempotent = true, .hash_key = 7});
  EXPECT_EQ(status_, absl::OkStatus());
  EXPECT_EQ(set_.stats().retries, 0U);
}

TEST_F(Retrying, AnIdempotentCallIsSentWholeAgainAfterHalfItsReply) {
  for (SimReplica& replica : replicas) {
    replica.fault = [&](Request& request) {
      SharedBuf body = request.ShareBody();
      std::move(request).Reply(std::move(body));
    };
  }
  Outcome outcome;
  set_.Call(kWho, Pattern(*client, 4 << 20, 5), {.idempotent = true}, outcome.Callback());
  ASSERT_TRUE(network.RunUntil([&] { return client_host.bytes_received() > 1 << 20; }, 1s));
  std::ranges::find(replicas, 1, &SimReplica::calls)->host.Crash();
  ASSERT_TRUE(network.RunUntil([&] { return outcome.done(); }, 1s));
  ASSERT_EQ(outcome.status(), absl::OkStatus());
  EXPECT_EQ(outcome.reply().size(), 4U << 20);
  EXPECT_TRUE(HasPattern(outcome.reply(), 5));
}

TEST_F(Retrying, WithNoReplicaCallsFailAtOnceUnlessTheyWait) {
  Who();
  for (int i = 0; i < 3; ++i) Drain(i);
  network.RunFor(3s);
  const Instant start = network.Now();
  Who();
  EXPECT_THAT(status_, DidNotRun(StatusCode::kUnavailable, "nothing listens at r2:1"));
  EXPECT_LT(network.Now() - start, 1ms);
  Who({.timeout = 2s, .wait_for_ready = true});
  EXPECT_THAT(status_, DidNotRun(StatusCode::kDeadlineExceeded, "nothing listens at r0:1"));
  Restart(1);
  EXPECT_EQ(Who(), "1");
}

TEST_F(Retrying, CancellingOrDestroyingEndsACallWhereverItIs) {
  set_ = MakeSet({.first_backoff = 1s});
  for (SimReplica& replica : replicas) replica.fault = RefuseAsBusy;
  std::vector<Outcome> outcomes(2);
  const CallId id = set_.Call(kWho, {}, outcomes[0].Callback());
  set_.Call(kWho, {}, outcomes[1].Callback());
  {
    const PendingCall dropped = set_.CallAsync(kWho, {});
  }
  PendingCall awaited = set_.CallAsync(kWho, {});
  network.RunFor(10ms);
  EXPECT_EQ(set_.stats().waiting_calls, 3U);
  EXPECT_TRUE(set_.Cancel(id));
  EXPECT_FALSE(set_.Cancel(id));
  EXPECT_TRUE(awaited.Cancel());
  network.RunFor(1ms);
  EXPECT_THAT(outcomes[0].status(), DidNotRun(StatusCode::kCancelled, "cancelled"));
  EXPECT_THAT(awaited.result().status(), DidNotRun(StatusCode::kCancelled, "cancelled"));
  client.reset();
  EXPECT_THAT(outcomes[1].status(), DidNotRun(StatusCode::kCancelled, "endpoint was destroyed"));
  Who();
  EXPECT_THAT(status_, DidNotRun(StatusCode::kCancelled, "endpoint was destroyed"));
}

TEST_F(Retrying, ACallbackMayDestroyItsSet) {
  std::optional<ReplicaSet> doomed = MakeSet();
  std::vector<Outcome> others(8);
  doomed->Call(kWho, {}, [&](const absl::StatusOr<MsgBuf>&) { doomed.reset(); });
  for (const Outcome& other : others) doomed->Call(kWho, {}, other.Callback());
  ASSERT_TRUE(network.RunUntil([&] { return !doomed && AllDone(others); }, 1s));
}

}  // namespace
}  // namespace flit::testing
