// Sessions over several rails, by datagrams and by RDMA.

#include "flit/rpc/server.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/machines.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr size_t kStriped = 8 << 20;

enum class Way : uint8_t { kDatagrams, kKeyed, kRdma };

class Rails : public Machines, public ::testing::WithParamInterface<Way> {
 protected:
  Machine& AddWith(const std::vector<double>& bits_per_s) {
    std::vector<sim::HostOptions> links;
    for (const double rate : bits_per_s) {
      links.push_back({.link = {rate}, .rdma = GetParam() == Way::kRdma});
    }
    return Add(links,
               {.keys = GetParam() == Way::kKeyed ? KeyChoice(KeysNumbered({1})) : KeyChoice()});
  }

  Machine& server_ = AddWith({10e9, 10e9});
  Machine& client_ = AddWith({10e9, 10e9});
  Session session_ = client_->Connect(server_->address());
};

TEST_P(Rails, TwoCarryALargeCallNearlyTwiceAsFastAsOne) {
  Session single = client_->Connect("m1r0:1");
  EchoOn(single, kStriped);
  EchoOn(session_, kStriped);
  EXPECT_GT(EchoOn(single, kStriped), 1.85 * EchoOn(session_, kStriped));
  EXPECT_TRUE(single.stats().rails.empty());
  EXPECT_EQ(server_->stats().server_sessions, 2U);
  EXPECT_EQ(client_->stats().rdma.connections, GetParam() == Way::kRdma ? 2U : 0U);
}

TEST_P(Rails, EachCarriesWhatItsPathCan) {
  Machine& uneven = AddWith({1e9, 10e9});
  Session session = client_->Connect(uneven->address());
  for (int i = 0; i < 4; ++i) EchoOn(session, kStriped);
  const std::vector<RailStats> rails = session.stats().rails;
  ASSERT_EQ(rails.size(), 2U);
  EXPECT_GT(rails[0].bytes, kStriped / 4);
  EXPECT_GT(rails[1].bytes, 4 * rails[0].bytes);
}

TEST_P(Rails, EitherMayDieInMidTransferAndIsTakenBack) {
  for (const size_t rail : {0, 1, 0}) {
    const uint64_t runs = server_->stats().handler_runs;
    const Outcome held = Start(session_, kHold, {});
    const Outcome call = StartEcho(session_, kStriped);
    network_.RunFor(1ms);
    ASSERT_FALSE(call.done());
    Cut(client_, server_, rail);
    std::move(server_.held.back()).Reply();
    FinishEcho(call);
    SIM_AWAIT(held.done());
    EXPECT_EQ(held.status(), absl::OkStatus());
    EXPECT_EQ(server_->stats().handler_runs, runs + 2);
    EXPECT_FALSE(session_.stats().rails[rail].up);
    EXPECT_TRUE(session_.stats().rails[1 - rail].leads);

    network_.Heal();
    network_.RunFor(300ms);
    const uint64_t before = session_.stats().rails[rail].bytes;
    EchoOn(session_, kStriped);
    EXPECT_GT(session_.stats().rails[rail].bytes - before, kStriped / 2);
  }
  EXPECT_EQ(session_.stats().reconnects, 0U);
  EXPECT_EQ(client_->stats().rail_failures, 3U);
}

TEST_P(Rails, CallWhoseAnswersAreLostOnOneRailRunsOnce) {
  EchoOn(session_, 100'000);
  network_.Block(server_.rails[0], client_.rails[0]);
  EchoOn(session_, 10);
  EXPECT_EQ(server_->stats().handler_runs, 2U);
  EXPECT_TRUE(session_.stats().rails[1].leads);
}

TEST_P(Rails, AnswerThatALatePacketDrawsToADeadRailIsAskedForAgain) {
  const Outcome call = Start(session_, kHold, {}, {.timeout = kForever});
  SIM_AWAIT(!server_.held.empty() && session_.stats().rails[1].up);
  std::vector<std::byte> late;
  network_.SetFilter([&](const sim::Datagram& datagram) {
    if (datagram.from == "m2r0:1" && late.empty())
      late.assign(datagram.bytes.begin(), datagram.bytes.end());
    return true;
  });
  Cut(client_, server_, 0);
  network_.RunFor(2s);
  network_.SetFilter(nullptr);
  ASSERT_TRUE(session_.stats().rails[1].leads);
  ASSERT_EQ(network_.Inject({"m2r0:1", "m1r0:1", late}), absl::OkStatus());
  network_.RunFor(1us);
  std::move(server_.held[0]).Reply();
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_P(Rails, SessionOpensOverWhicheverAnswers) {
  Cut(client_, server_, 0);
  EXPECT_LT(EchoOn(session_, 100'000), 10ms);
}

TEST_P(Rails, CallsFailOnlyWhenAllAreDead) {
  EchoOn(session_, 100'000);
  Cut(client_, server_, 0);
  Cut(client_, server_, 1);
  const Instant start = network_.Now();
  const Outcome call = StartEcho(session_, 10);
  SIM_AWAIT(call.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(absl::StatusCode::kUnavailable, "no answer"));
  EXPECT_LT(network_.Now() - start, 6s);
}

TEST_P(Rails, AddressThatLaterTurnsOutToBeAnothersIsLeftAloneWithAWarning) {
  Machine& other = AddWith({10e9});
  network_.Block(client_.rails[1], other.rails[0]);
  Session mixed = client_->Connect("m1r0:1, " + other->address());
  network_.RunFor(2s);
  network_.Heal();
  const Outcome held = Start(mixed, kHold, {});
  network_.RunFor(1s);
  EchoOn(mixed, 1 << 20);
  EXPECT_EQ(mixed.stats().reconnects + other->stats().handler_runs, 0U);
  EXPECT_FALSE(mixed.stats().rails[1].up);
  EXPECT_THAT(client_.log, HasSubstr("are they rails of one endpoint?"));
}

TEST_P(Rails, RateLimitIsTheWholeSessions) {
  ASSERT_EQ(session_.SetRateLimit(1e9), absl::OkStatus());
  EXPECT_GT(EchoOn(session_, 1'000'000), 15ms);
}

INSTANTIATE_TEST_SUITE_P(Ways, Rails, ::testing::Values(Way::kDatagrams, Way::kKeyed, Way::kRdma));

TEST_F(Machines, BadListsOfRailsAreRefused) {
  Machine& client = Add({{}});
  for (const auto& [addresses, text] : {std::pair{"m1r0:1,", "bad address \"\""},
                                        {"m1r0:1,m1r0", "m1r0"},
                                        {"a:1,a:2,a:3,a:4,a:5,a:6,a:7,a:8,a:9", "at most 8"}}) {
    Session session = client->Connect(addresses);
    EXPECT_THAT(session.CallBlocking(kEcho, {}).status(),
                DidNotRun(absl::StatusCode::kInvalidArgument, text));
  }
  const auto error = [](const EndpointOptions& options) {
    return Endpoint::Create(options).status().ToString();
  };
  EXPECT_THAT(error({.rails = std::vector<RailOptions>(8)}), HasSubstr("at most 7"));
  EXPECT_THAT(error({.listen = "127.0.0.1:0", .rails = {{}}}), HasSubstr("address of each"));
  EXPECT_THAT(error({.rails = {{client.rails[0].transport()}}}),
              HasSubstr("all simulated or all real"));
}

TEST(RailsOfAServer, EachThreadHasItsOwnPortOnEachAndSleepsOnAll) {
  const Server server = Must(
      Server::Start({.threads = 2, .endpoint = {.rails = {{.address = "127.0.0.2:0"}}, .spin = 0s}},
                    [](Endpoint& endpoint, int) { endpoint.Handle(kEcho, Echo); }));
  Endpoint client = Must(Endpoint::Create({.rails = {{}}, .default_timeout = 2min, .spin = 0s}));
  const std::string& both = server.address(1);
  for (const std::string& address : {both, both.substr(both.find(',') + 1), server.address(0)}) {
    Session session = client.Connect(address);
    EXPECT_TRUE(HasPattern(Must(session.CallBlocking(kEcho, Pattern(client, kStriped, 1))), 1));
  }
  EXPECT_EQ(server.stats(1).handler_runs, 2U);
}

}  // namespace
}  // namespace flit::testing
