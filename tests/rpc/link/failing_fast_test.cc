// What a session does when its server dies, restarts or stops, in virtual time.
#include "flit/rpc/health.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;
using namespace std::chrono_literals;

// The parameter says whether there are keys.
class FailingFast : public SimPair, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) options_.keys = KeysNumbered({1});
    Open(client_, client_host_, options_);
    Restart();
    session_ = client_->Connect("kernel:1");
    ASSERT_EQ(Call(), absl::OkStatus());
    session_.Watch([this](SessionState state) { states_.push_back(state); });
  }
  void TearDown() override { session_ = {}; }

  void Restart() {
    held_.clear();
    EndpointOptions options = options_;
    options.listen = "kernel:1";
    Open(server_, kernel_, options);
    server_->Handle(kEcho, [this](Request request) {
      ++runs_;
      Echo(std::move(request));
    });
    server_->Handle(kHold, [this](Request request) { held_.push_back(std::move(request)); });
  }

  absl::Status Call(CallOptions options = {}) {
    const Instant start = network_.Now();
    const absl::Status status = session_.CallBlocking(kEcho, {}, std::move(options)).status();
    took_ = network_.Now() - start;
    return status;
  }

  const sim::Host kernel_ = Must(network_.AddHost("kernel", {.reports_closed_ports = true}));
  EndpointOptions options_;
  std::vector<SessionState> states_;
  Duration took_ = {};
  int runs_ = 0;
};

TEST_P(FailingFast, AKilledServerFailsTheCallSoonAndLaterOnesAtOnce) {
  kernel_.Crash();
  EXPECT_THAT(Call(), MayHaveRunWith(StatusCode::kUnavailable, "nothing listens at kernel:1"));
  EXPECT_LT(took_, GetParam() ? 50ms : 100us);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Call(), DidNotRun(StatusCode::kUnavailable, "nothing listens at kernel:1"));
    EXPECT_LT(took_, 100us);
  }
  Restart();
  EXPECT_EQ(Call(), absl::OkStatus());
  network_.RunFor(1ms);
  EXPECT_THAT(states_, ElementsAre(SessionState::kUnreachable, SessionState::kConnecting,
                                   SessionState::kConnected));
}

TEST_P(FailingFast, AnOldBounceOrALongPathFailsNoCallToAServerThatIsBack) {
  ASSERT_EQ(network_.SetFaults({.added_delay = 15ms}), absl::OkStatus());
  session_ = client_->Connect("kernel:1");
  ASSERT_EQ(Call(), absl::OkStatus());
  kernel_.Crash();
  ASSERT_FALSE(Call().ok());
  client_host_.Pause(1s);
  network_.RunFor(900ms);
  Restart();
  EXPECT_EQ(Call(), absl::OkStatus());
}

TEST_P(FailingFast, AHalfSentCallThatWaitsOutlastsADeath) {
  const Outcome call =
      Start(session_, kEcho, Pattern(*client_, 4 << 20, 1), {.wait_for_ready = true});
  SIM_AWAIT(kernel_.bytes_received() > 1 << 20);
  kernel_.Crash();
  network_.RunFor(1s);
  Restart();
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_P(FailingFast, ARetryLoopDoesNotKeepADeadConnection) {
  kernel_.Crash();
  for (const Instant end = network_.Now() + 6s; network_.Now() < end; network_.RunFor(500us))
    ASSERT_FALSE(Call().ok());
  EXPECT_EQ(session_.stats().reconnects, 1U);
}

TEST_P(FailingFast, AfterSilenceCallsFailAtOnceUnlessTheyWait) {
  network_.Block(client_host_, kernel_);
  EXPECT_THAT(Call(), MayHaveRunWith(StatusCode::kUnavailable, "no answer"));
  EXPECT_THAT(Call(), DidNotRun(StatusCode::kUnavailable, "no answer"));
  EXPECT_LT(took_, 10us);
  network_.RunFor(1s);
  EXPECT_THAT(Call(), DidNotRun(StatusCode::kUnavailable, "no answer"));
  EXPECT_LE(took_, 21ms);
  EXPECT_THAT(Call({.timeout = 20s, .wait_for_ready = true}),
              DidNotRun(StatusCode::kDeadlineExceeded, "could not connect"));

  const Outcome patient = Start(session_, kEcho, {}, {.timeout = 1min, .wait_for_ready = true});
  network_.RunFor(20s);
  network_.Heal();
  SIM_AWAIT(patient.done());
  EXPECT_EQ(patient.status(), absl::OkStatus());
}

TEST_P(FailingFast, AnIdleClientLosesNoCallToARestartOrADeath) {
  network_.RunFor(100ms);
  kernel_.Crash();
  Restart();
  network_.RunFor(500ms);
  EXPECT_EQ(Call(), absl::OkStatus());
  EXPECT_EQ(runs_, 2);

  network_.RunFor(100ms);
  kernel_.Crash();
  network_.RunFor(500ms);
  EXPECT_THAT(Call(), DidNotRun(StatusCode::kUnavailable, "nothing listens"));
}

TEST_P(FailingFast, OnlyAnIdleSessionPaysForTheCheck) {
  ASSERT_EQ(Call(), absl::OkStatus());
  const Duration round_trip = took_;
  network_.RunFor(400ms);
  ASSERT_EQ(Call(), absl::OkStatus());
  EXPECT_LT(took_, round_trip * 3 / 2);
  network_.RunFor(600ms);
  ASSERT_EQ(Call(), absl::OkStatus());
  EXPECT_GT(took_, round_trip * 3 / 2);
  EXPECT_LT(took_, round_trip * 3);
  EXPECT_EQ(session_.stats().reconnects, 0U);
}

TEST_P(FailingFast, ACallThatCrossesTheServersFarewellMovesToItsSuccessor) {
  const Outcome held = Start(session_, kHold, {});
  SIM_AWAIT(!held_.empty());
  const Outcome crossing = Start(session_, kEcho, {});
  client_->Poll();
  const std::vector<Request> unanswered = std::exchange(held_, {});
  Restart();
  SIM_AWAIT(held.done() && crossing.done());
  EXPECT_THAT(held.status(), MayHaveRunWith(StatusCode::kUnavailable, "no longer has"));
  EXPECT_EQ(crossing.status(), absl::OkStatus());
  EXPECT_EQ(runs_, 2);
}

TEST_P(FailingFast, ANewSessionGivesItsServerHalfASecondToStart) {
  server_.reset();
  session_ = client_->Connect("kernel:1");
  EXPECT_THAT(Call(), DidNotRun(StatusCode::kUnavailable, "nothing listens"));
  EXPECT_GE(took_, 500ms);
  EXPECT_LT(took_, 600ms);

  session_ = client_->Connect("kernel:1");
  const Outcome early = Start(session_, kEcho, {});
  network_.RunFor(400ms);
  Restart();
  kernel_.Pause(2s);
  SIM_AWAIT(early.done());
  EXPECT_EQ(early.status(), absl::OkStatus());
}

TEST_P(FailingFast, AWatcherHearsOfTheEndpointsEndButNotAfterItsSessions) {
  Session other = client_->Connect("kernel:1");
  other.Watch([](SessionState) { ADD_FAILURE(); });
  other = {};
  client_.reset();
  EXPECT_THAT(states_, ElementsAre(SessionState::kClosed));
}

TEST_P(FailingFast, HealthFollowsTheApplicationAndTheShutdown) {
  const auto health = [&] { return ReadHealth(session_.CallBlocking(kHealthMethod, {})); };
  const Health first = Must(health());
  EXPECT_TRUE(first.serving);
  EXPECT_EQ(first.threads, 1);
  server_->SetServing(false);
  EXPECT_FALSE(Must(health()).serving);
  EXPECT_EQ(Call(), absl::OkStatus());
  server_->BeginShutdown();
  EXPECT_THAT(health().status(), DidNotRun(StatusCode::kUnavailable, "shutting down"));
  Restart();
  EXPECT_NE(Must(health()).instance, first.instance);
}

INSTANTIATE_TEST_SUITE_P(Keys, FailingFast, ::testing::Bool());

}  // namespace
}  // namespace flit::testing
