// Replica sets over real servers that have several threads, on a port each or on one.
#include <atomic>
#include <set>
#include <thread>

#include "flit/rpc/cluster/replica_channel.h"
#include "flit/rpc/health.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr MethodId kWho = 20;
constexpr MethodId kRelay = 21;  // Calls kWho at the address in its request.

// The parameters are ServerOptions::single_port, and the transport.
class RealServers : public ::testing::TestWithParam<std::tuple<bool, const char*>> {
 protected:
  static bool single_port() { return std::get<bool>(GetParam()); }

  Server StartServer(const std::string& name, int threads, const std::string& at = "127.0.0.1:0") {
    return Must(Server::Start(
        {.listen = at, .threads = threads, .endpoint = options_, .single_port = single_port()},
        [name](Endpoint& endpoint, int shard) {
          endpoint.Handle(kEcho, Echo);
          endpoint.Handle(kWho, [who = name + std::to_string(shard)](Request request) {
            MsgBuf reply = request.Copy(who);
            std::move(request).Reply(std::move(reply));
          });
          endpoint.Handle(kRelay, [&endpoint](Request request) -> Task<> {
            Session next = endpoint.Connect(request.text());
            absl::StatusOr<MsgBuf> reply = co_await next.CallAsync(kWho, {});
            reply.ok() ? std::move(request).Reply(*std::move(reply))
                       : std::move(request).Fail(reply.status());
          });
        }));
  }

  static void AwaitServing(const ReplicaChannel& channel, int threads) {
    while (std::ranges::count(channel.stats().threads, ReplicaState::kServing,
                              &ReplicaStats::state) != threads) {
      std::this_thread::sleep_for(1ms);
    }
  }

  ReplicaChannel ChannelTo(Replicas replicas) {
    return Must(ReplicaChannel::Create(std::move(replicas), {.balancing = Balancing::kRoundRobin},
                                       options_));
  }

  static std::set<std::string> Answers(const ReplicaChannel& channel, size_t count) {
    std::set<std::string> answers;
    while (answers.size() < count) answers.emplace(Must(channel.CallBlocking(kWho, {})).text());
    return answers;
  }

  // Only a server's own word, or its host's, can end a call.
  EndpointOptions options_ = {
      .transport = std::get<1>(GetParam()), .default_timeout = 10min, .peer_timeout = 10min};
};

TEST_P(RealServers, OneAddressReachesEveryThreadHoweverManyThereAre) {
  options_.keys = KeysNumbered({1});
  const Server a = StartServer("a", 3);
  std::optional<Server> b = StartServer("b", 2, "127.0.0.2:0");
  EXPECT_EQ(a.address(0) == a.address(2), single_port());
  const std::string b_address = b->address();
  const ReplicaChannel channel = ChannelTo({a.address(), b_address});
  EXPECT_THAT(Answers(channel, 5), ::testing::ElementsAre("a0", "a1", "a2", "b0", "b1"));
  b.reset();
  b = StartServer("c", 1, b_address);
  EXPECT_THAT(Answers(channel, 4), ::testing::ElementsAre("a0", "a1", "a2", "c0"));
  EXPECT_EQ(channel.stats().threads.size(), 4U);
}

TEST_P(RealServers, ARollingRestartUnderLoadFailsNoCall) {
  std::vector<std::optional<Server>> servers;
  std::vector<std::string> addresses;
  for (const char* host : {"127.0.0.3:0", "127.0.0.4:0", "127.0.0.5:0"})
    addresses.push_back(servers.emplace_back(StartServer("s", 2, host))->address());
  const ReplicaChannel channel = ChannelTo(addresses);
  std::atomic<int> calls = 0;
  std::vector<std::jthread> callers;
  for (const size_t size : {10, 10, 3000, 200'000}) {
    callers.emplace_back([&, size](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++calls)
        ASSERT_EQ(channel.CallBlocking(kEcho, channel.Allocate(size)).status(), absl::OkStatus());
    });
  }
  for (int i = 0; i < 6; ++i) {
    AwaitServing(channel, 6);
    for (const int goal = calls + 100; calls < goal && !HasFailure();)
      std::this_thread::sleep_for(1ms);
    EXPECT_EQ(servers[i % 3]->Shutdown(1min), absl::OkStatus());
    servers[i % 3] = StartServer("s", 2, addresses[i % 3]);
  }
}

TEST_P(RealServers, EveryThreadCanCallOutAndHearsOfAClosedPort) {
  const Server front = StartServer("front", 4);
  const Server back = StartServer("back", 1);
  const ReplicaChannel channel = ChannelTo({front.address()});
  AwaitServing(channel, 4);
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(Must(channel.CallBlocking(kRelay, channel.Copy(back.address()))).text(), "back0");
  }
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&] {
      EXPECT_THAT(channel.CallBlocking(kRelay, channel.Copy("127.0.0.6:9")).status(),
                  MayHaveRunWith(absl::StatusCode::kUnavailable, "nothing listens"));
    });
  }
}

TEST_P(RealServers, HealthNamesTheThreadAndFollowsTheServer) {
  Server server = StartServer("s", 2);
  const Channel channel = Must(Channel::Create(server.address(1), options_));
  const Health health = Must(ReadHealth(channel.CallBlocking(kHealthMethod, {})));
  EXPECT_TRUE(health.serving);
  EXPECT_EQ(health.threads, 2);
  EXPECT_EQ(health.single_port, single_port());
  EXPECT_EQ(Must(channel.CallBlocking(kWho, {})).text(), "s" + std::to_string(health.thread));
  server.SetServing(false);
  EXPECT_FALSE(server.serving());
  EXPECT_FALSE(Must(ReadHealth(channel.CallBlocking(kHealthMethod, {}))).serving);
  EXPECT_THAT(ChannelTo({server.address()}).CallBlocking(kWho, {}).status(),
              DidNotRun(absl::StatusCode::kUnavailable, "is not serving"));
}

TEST_P(RealServers, PlainSessionsSpreadAndNoSecondServerJoinsThePort) {
  const Server server = StartServer("s", 4);
  EXPECT_EQ(Server::Start({.listen = server.address(), .threads = 2, .single_port = true}, nullptr)
                .status()
                .code(),
            absl::StatusCode::kAlreadyExists);
  // Hellos of one size leave in one offloaded run, which the kernel gives to a single thread.
  Endpoint client = Must(Endpoint::Create(options_));
  std::vector<Session> sessions(100);
  std::vector<Outcome> outcomes;
  for (Session& session : sessions)
    outcomes.push_back(Start(session = client.Connect(server.address()), kWho, {}));
  while (!AllDone(outcomes)) client.RunOnce();
  std::set<std::string> answers;
  for (const Outcome& outcome : outcomes) answers.insert(outcome.text());
  EXPECT_EQ(answers.size(), single_port() ? 4U : 1U);
  for (int shard = 0; shard < 4; ++shard) EXPECT_EQ(server.stats(shard).drops.unknown_session, 0U);
}

INSTANTIATE_TEST_SUITE_P(SinglePort, RealServers,
                         ::testing::Combine(::testing::Bool(), ::testing::Values("udp", "auto")));

}  // namespace
}  // namespace flit::testing
