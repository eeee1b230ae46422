// Checks a replica set's guarantees in simulations with random calls and faults.
#include <cstdio>

#include "absl/strings/str_format.h"
#include "flit/tests/effort.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/dice.h"
#include "tests/rpc/cluster/sim_replicas.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr int kCallsInAStory = 400;

struct Totals {
  uint64_t succeeded = 0;
  uint64_t did_not_run = 0;
  uint64_t ran_twice = 0;
  uint64_t retries = 0;
  uint64_t hedges = 0;
};

class SetStory : SimReplicas {
 public:
  explicit SetStory(uint64_t seed)
      : SimReplicas(2 + seed % 4, seed,
                    {.keys = seed % 3 == 0 ? KeyChoice(KeysNumbered({1})) : KeyChoice(),
                     .peer_timeout = 300ms}),
        dice_(seed) {}

  void Run(Totals& totals) {
    for (int i = 0; i < kCallsInAStory; ++i) {
      StartCall();
      if (dice_.Chance(0.05)) set_.Cancel(calls_[dice_.Below(calls_.size())].id);
      if (dice_.Chance(0.1)) Disturb();
      if (dice_.Chance(0.5)) network.RunFor(dice_.Time(20ms));
    }
    network.Heal();
    for (size_t i = 0; i < replicas.size(); ++i) {
      replicas[i].fault = nullptr;
      Restart(i);
    }
    publish_(addresses);
    // Late copies of packets get the time to arrive too.
    network.RunFor(12s);
    for (const Made& call : calls_) Check(call, totals);
    const ReplicaSetStats stats = set_.stats();
    totals.retries += stats.retries;
    totals.hedges += stats.hedges;
    EXPECT_EQ(set_.CallBlocking(kWho, {}).status(), absl::OkStatus());
    EXPECT_EQ(stats.waiting_calls, 0U);
    for (const ReplicaStats& thread : stats.threads)
      EXPECT_EQ(thread.state, ReplicaState::kServing);
  }

 private:
  struct Made {
    std::string name;
    bool idempotent;
    Outcome outcome = {};
    CallId id = {};
  };

  void StartCall() {
    Made& call =
        calls_.emplace_back(Made{absl::StrFormat("%012d", calls_.size()), dice_.Chance(0.4)});
    const std::string request = call.name + std::string(dice_.Scale(100'000), '.');
    CallOptions chosen = {.timeout = dice_.Chance(0.2) ? dice_.Time(100ms) : kForever,
                          .wait_for_ready = dice_.Chance(0.3),
                          .idempotent = call.idempotent};
    if (dice_.Chance(0.3)) chosen.hash_key = dice_.Below(10);
    call.id = set_.Call(kWho, set_.Copy(request), std::move(chosen), call.outcome.Callback());
  }

  void Disturb() {
    const int index = static_cast<int>(dice_.Below(replicas.size()));
    SimReplica& replica = replicas[index];
    switch (dice_.Below(11)) {
      case 0:
        return replica.host.Crash();
      case 1:
        if (replica.endpoint) Drain(index);
        return;
      case 2:
        return dice_.Chance(0.5) ? network.Block(client_host, replica.host)
                                 : network.Block(replica.host, client_host);
      case 3:
        return (dice_.Chance(0.3) ? client_host : replica.host).Pause(dice_.Time(500ms));
      case 4:
        replica.delay = dice_.Time(200ms);
        return;
      case 5:
        return GiveFault(replica);
      case 6:
        return network
            .SetFaults({.loss = 0.1, .duplication = 0.1, .reordering = 0.1, .long_delay = 0.02})
            .IgnoreError();
      case 7:
        return publish_(std::vector(addresses.begin() + dice_.Below(2), addresses.end()));
      case 8:
        return network.Heal();
      default:
        replica.fault = nullptr;
        return Restart(index);
    }
  }

  void GiveFault(SimReplica& replica) {
    replica.fault = [this, runs_first = dice_.Chance(0.5)](Request& request) {
      if (!runs_first) return std::move(request).Refuse(absl::UnavailableError("refused"));
      ++runs[std::string(request.text().substr(0, 12))];
      std::move(request).Fail(absl::UnavailableError("ran and failed"));
    };
  }

  void Check(const Made& call, Totals& totals) {
    ASSERT_TRUE(call.outcome.done()) << call.name;
    const absl::Status status = call.outcome.status();
    const int ran = runs[call.name];
    const int most = !MayHaveRun(status) ? 0
                     : call.idempotent   ? ReplicaSetOptions().max_attempts
                                         : 1;
    EXPECT_LE(ran, most) << call.name << " ended with " << status;
    EXPECT_GE(ran, status.ok() ? 1 : 0) << call.name;
    totals.succeeded += status.ok() ? 1 : 0;
    totals.did_not_run += MayHaveRun(status) ? 0 : 1;
    totals.ran_twice += ran > 1 ? 1 : 0;
  }

  Dice dice_;
  std::deque<Made> calls_;
  Replicas::Publish publish_;
  ReplicaSet set_ = Must(ReplicaSet::Create(
      *client, Replicas::FromResolver([this](const Replicas::Publish& publish) {
        publish_ = publish;
        publish(addresses);
      }),
      {.balancing = dice_.OneOf({Balancing::kLessLoaded, Balancing::kRoundRobin}),
       .hedge_after = dice_.Chance(0.5) ? std::optional(dice_.Time(20ms)) : std::nullopt}));
};

TEST(RandomFaults, NoCallRunsTwiceUnlessItIsIdempotent) {
  constexpr uint64_t kSeeds = kSanitized ? 60 : 400;
  std::printf("seeds 1 to %d\n", static_cast<int>(kSeeds));
  Totals totals;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    SetStory(seed).Run(totals);
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
  // These confirm that the calls and the faults really happened.
  constexpr uint64_t kCalls = kSeeds * kCallsInAStory;
  EXPECT_GT(totals.succeeded, kCalls / 2);
  EXPECT_GT(totals.did_not_run, kCalls / 100);
  EXPECT_GT(totals.ran_twice, kCalls / 100);
  EXPECT_GT(totals.retries, kCalls / 50);
  EXPECT_GT(totals.hedges, kCalls / 200);
}

}  // namespace
}  // namespace flit::testing
