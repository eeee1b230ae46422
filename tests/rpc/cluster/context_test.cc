// Streams and metadata through a replica set.
#include "flit/tests/rpc/streams/watched.h"
#include "tests/rpc/cluster/sim_replicas.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr MethodId kFeed = 21;

TEST_F(ThreeReplicas, AnOpenThatIsRefusedGoesToAnotherReplica) {
  for (const int index : {0, 1}) {
    replicas[index].endpoint->HandleStream(
        kFeed, [](const ServerStream& stream) { stream.Refuse(absl::UnavailableError("not me")); });
  }
  replicas[2].endpoint->HandleStream(kFeed, EchoEach);
  for (int i = 0; i < 3; ++i) {
    const ClientStream stream = set_.OpenStream(kFeed, {.request = set_.Copy("hello")});
    EXPECT_EQ(stream.ReadBlocking().value_or(SharedBuf()).text(), "hello") << stream.status();
    EXPECT_EQ(stream.EndBlocking(), absl::OkStatus());
  }
}

TEST_F(ThreeReplicas, AnOpenThatIsCancelledOnItsWayIsNotTriedElsewhere) {
  ClientStream stream;
  int opens = 0;
  for (SimReplica& replica : replicas) {
    replica.endpoint->HandleStream(kFeed, [&](const ServerStream& served) {
      ++opens;
      stream.Cancel();
      served.Refuse(absl::UnavailableError("not me"));
    });
  }
  stream = set_.OpenStream(kFeed);
  network.RunFor(5s);
  EXPECT_EQ(opens, 1);
}

TEST_F(ThreeReplicas, AStreamEndsWithItsReplicaAndTheNextGoesToAnother) {
  for (SimReplica& replica : replicas) replica.endpoint->HandleStream(kFeed, EchoEach);
  for (int left = 3; left != 0; --left) {
    const ClientStream stream = set_.OpenStream(kFeed, {.hash_key = "key"});
    ASSERT_TRUE(stream.WriteBlocking("x") && stream.ReadBlocking()) << stream.status();
    for (SimReplica& replica : replicas) {
      if (replica.endpoint && replica.endpoint->stats().server_streams == 1)
        replica.endpoint.reset();
    }
    EXPECT_THAT(stream.EndBlocking(), MayHaveRunWith(absl::StatusCode::kUnavailable, ""));
  }
  EXPECT_THAT(set_.OpenStream(kFeed).EndBlocking(),
              DidNotRun(absl::StatusCode::kUnavailable, "no replica"));
}

TEST_F(ThreeReplicas, ARefusalWithLargeMetadataIsRetriedWithTheWholeRequest) {
  for (const int index : {0, 1}) {
    replicas[index].fault = [](Request& request) {
      request.AddReplyMetadata("why", std::string(12'000, 'w'));
      std::move(request).Refuse(absl::UnavailableError("not me"));
    };
  }
  replicas[2].fault = [](Request& request) {
    request.AddReplyMetadata("tenant", request.metadata().Get("tenant").value_or(""));
    Echo(std::move(request));
  };
  const Metadata metadata = {{"tenant", "blue"}};
  for (int i = 0; i < 3; ++i) {
    Metadata answer;
    EXPECT_EQ(Must(set_.CallBlocking(kWho, set_.Copy("body"),
                                     {.metadata = metadata, .reply_metadata = &answer}))
                  .text(),
              "body");
    EXPECT_EQ(answer, metadata);
  }
}

TEST(ReplicaContext, AHedgeHasItsCallsMetadataAndIsNotIntercepted) {
  int intercepted = 0;
  const Interceptor tag = [&](CallInfo& call) {
    call.metadata.Add("number", std::to_string(++intercepted));
    return absl::OkStatus();
  };
  SimReplicas sim(2, 1, {.interceptors = {.client = {tag}}});
  sim.replicas[0].delay = 1s;
  sim.replicas[1].fault = [](Request& request) {
    request.AddReplyMetadata("number", request.metadata().Get("number").value_or(""));
    std::move(request).Reply();
  };
  ReplicaSet set = sim.MakeSet({.hedge_after = 1ms});
  for (int number = 1; number <= 6; ++number) {
    Metadata answer;
    Must(set.CallBlocking(kWho, {}, {.idempotent = true, .reply_metadata = &answer}));
    EXPECT_EQ(answer, Metadata({{"number", std::to_string(number)}}));
  }
  EXPECT_GT(set.stats().hedges, 0);
}

TEST(ReplicaContext, AStreamGoesOnAfterItsReplicaIsNoLongerListed) {
  SimReplicas sim(2);
  for (SimReplica& replica : sim.replicas) replica.endpoint->HandleStream(kFeed, EchoEach);
  std::vector<std::string> listed = {"r0:1"};
  ReplicaSet set = Must(ReplicaSet::Create(
      *sim.client, Replicas::FromResolver([&](const auto& publish) { publish(listed); })));
  const ClientStream stream = set.OpenStream(kFeed);
  ASSERT_TRUE(stream.WriteBlocking("x") && stream.ReadBlocking());
  listed = {"r1:1"};
  sim.network.RunFor(2min);
  ASSERT_EQ(set.session("r0:1"), nullptr);
  EXPECT_TRUE(stream.WriteBlocking("y") && stream.ReadBlocking());
  stream.CloseWrites();
  EXPECT_EQ(stream.EndBlocking(), absl::OkStatus());
  sim.network.RunFor(10s);
  EXPECT_EQ(sim.replicas[0].endpoint->stats().server_sessions, 0);
}

}  // namespace
}  // namespace flit::testing
