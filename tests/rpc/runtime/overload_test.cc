// Overload, refusals and cancellation, in virtual time.
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

constexpr MethodId kCostly = 60;

// The test polls the server itself, so its handlers can take time by running the network.
class TooMuchLoad : public SimPair {
 protected:
  struct Tally {
    int served = 0;
    int refused = 0;
    int timed_out = 0;
  };

  void SetUp() override {
    SimPair::SetUp();
    busy_.Handle(kEcho, Echo);
    busy_.Handle(kCostly, [this](Request request) {
      ++runs_;
      network_.RunFor(cost_);
      std::move(request).Reply();
    });
    session_ = client_->Connect("busy:1");
    RunFor(1ms);
  }

  // The callbacks of unfinished calls use this fixture's members.
  ~TooMuchLoad() override { client_.reset(); }

  void RunFor(Duration time) {
    for (const Instant end = network_.Now() + time; network_.Now() < end; busy_.Poll())
      network_.RunFor(20us);
  }

  // Makes `count` calls after each `gap`, until `end_`.
  void Offer(Session& session, MethodId method, Duration gap, int count, Duration timeout,
             Tally& tally) {
    if (network_.Now() >= end_) return;
    for (int i = 0; i < count; ++i) {
      session.Call(method, {}, {.timeout = timeout},
                   [this, &tally](const absl::StatusOr<MsgBuf>& reply) {
                     if (network_.Now() < count_from_ || network_.Now() > end_) return;
                     ++(reply.ok()                   ? tally.served
                        : MayHaveRun(reply.status()) ? tally.timed_out
                                                     : tally.refused);
                   });
    }
    client_->RunAfter(
        gap, [=, this, &session, &tally] { Offer(session, method, gap, count, timeout, tally); });
  }

  void Plan(Duration warm_up, Duration counted) {
    count_from_ = network_.Now() + warm_up;
    end_ = count_from_ + counted;
  }
  void RunPlan() { RunFor(end_ - network_.Now()); }

  Endpoint busy_ = Must(Endpoint::Create(
      {.transport = Must(network_.AddHost("busy")).transport(), .listen = "busy:1"}));
  Duration cost_ = 2ms;
  int runs_ = 0;
  Instant count_from_;
  Instant end_;
  Tally tally_;
  Tally other_tally_;
};

TEST_F(TooMuchLoad, GoodputStaysAtCapacityAndTheRestIsRefused) {
  for (const int load : {2, 10}) {
    tally_ = {};
    Plan(500ms, 1s);
    Offer(session_, kCostly, cost_, load, 200ms, tally_);
    RunPlan();
    EXPECT_GT(tally_.served, 480) << load;
    EXPECT_NEAR(tally_.refused, 500 * (load - 1), 50) << load;
    EXPECT_EQ(tally_.timed_out, 0) << load;

    RunFor(end_ + 250ms - network_.Now());
    const Outcome call = Start(session_, kCostly, {}, {.timeout = 3ms});
    RunFor(3ms);
    EXPECT_EQ(call.status(), absl::OkStatus()) << "service is normal again";
  }
}

TEST_F(TooMuchLoad, CallsThatQueueAtTheClientAreNotSentTooLate) {
  cost_ = 8us;
  Plan(100ms, 100ms);
  Offer(session_, kCostly, 400us, 100, 50ms, tally_);
  RunPlan();
  EXPECT_GT(tally_.served, 0.9 * (100ms / cost_));
}

TEST_F(TooMuchLoad, ABurstThatFitsItsDeadlinesIsServedWhole) {
  std::vector<Outcome> calls(200);
  for (int round = 0; round < 2; ++round) {
    for (Outcome& call : calls) call = Start(session_, kCostly, {}, {.timeout = 500ms});
    RunFor(500ms);
    for (const Outcome& call : calls) ASSERT_EQ(call.status(), absl::OkStatus());
  }
}

TEST_F(TooMuchLoad, AFloodStarvesNeitherAnotherClientNorAnotherMethod) {
  Session other = client_->Connect("busy:1");
  Tally echoes;
  Plan(500ms, 1s);
  Offer(session_, kCostly, cost_, 10, 200ms, tally_);
  Offer(other, kCostly, 10ms, 1, 20ms, other_tally_);
  Offer(session_, kEcho, 10ms, 1, 10ms, echoes);
  RunPlan();
  EXPECT_NEAR(other_tally_.served, 100, 1);
  EXPECT_NEAR(echoes.served, 100, 1);
  EXPECT_GT(tally_.served, 380);
  session_ = {};
  other = {};
  RunFor(1s);
}

TEST_F(TooMuchLoad, CallsKeepTheirOrderWhileTheirMethodTurnsOutToBeCostly) {
  std::vector<int> order;
  const auto call = [&](int i) {
    session_.Call(kCostly, {}, [&order, i](const absl::StatusOr<MsgBuf>&) { order.push_back(i); });
  };
  for (int i = 0; i < 50; ++i) call(i);
  for (int i = 50; i < 100; ++i) client_->RunAfter(i * 1ms, [=] { call(i); });
  RunFor(300ms);
  EXPECT_EQ(order.size(), 100);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_F(TooMuchLoad, TwoFloodsGetEqualShares) {
  Session other = client_->Connect("busy:1");
  Plan(500ms, 1s);
  Offer(session_, kCostly, cost_, 10, 200ms, tally_);
  Offer(other, kCostly, cost_, 1, 200ms, other_tally_);
  RunPlan();
  EXPECT_NEAR(tally_.served, 250, 15);
  EXPECT_NEAR(other_tally_.served, 250, 15);
  RunFor(1s);
}

TEST_F(TooMuchLoad, ACallThatWasGivenUpWhileItLayUnreadDoesNotStart) {
  const Outcome expired = Start(session_, kCostly, {}, {.timeout = 5ms});
  const Outcome patient = Start(session_, kCostly, {});
  network_.RunFor(50ms);
  busy_.Poll();
  EXPECT_EQ(runs_, 1);
  RunFor(1ms);
  EXPECT_EQ(patient.status(), absl::OkStatus());
}

using Refusals = SimPair;

TEST_F(Refusals, AnOldPauseFailsNoCallThatWaitsBrieflyForTheWindow) {
  Boot({}, {.limits = {.window = 1}});
  server_host_.Pause(30ms);
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  std::vector<Outcome> calls(10);
  for (Outcome& call : calls) call = Start(session_, kEcho, {}, {.deadline = network_.Now() + 1ms});
  SIM_AWAIT(AllDone(calls));
  for (const Outcome& call : calls) EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Refusals, AHandlersRefusalDidNotRunEvenWhenItIsResent) {
  server_->Handle(kCostly, [](Request request) {
    std::move(request).Refuse(absl::UnavailableError("not the leader"));
  });
  Lose(wire::FrameType::kFailure);
  EXPECT_THAT(session_.CallBlocking(kCostly, {}).status(),
              DidNotRun(StatusCode::kUnavailable, "not the leader"));
  EXPECT_EQ(server_->stats().calls_refused, 1);
}

TEST_F(Refusals, AMethodAtItsLimitLeavesTheOthersAlone) {
  std::vector<MethodDefinition> methods;
  methods.push_back({.id = kCostly,
                     .handler = [this](Request request) { held_.push_back(std::move(request)); },
                     .max_active = 3});
  ASSERT_EQ(server_->Register(std::move(methods)), absl::OkStatus());
  for (const size_t size : {10, 100'000}) {
    std::vector<Outcome> calls(5);
    for (Outcome& call : calls) call = Start(session_, kCostly, client_->Allocate(size));
    network_.RunFor(1ms);
    EXPECT_EQ(held_.size(), 3);
    EXPECT_THAT(session_.CallBlocking(kCostly, {}).status(),
                DidNotRun(StatusCode::kResourceExhausted, "max_active"));
    EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
    held_.clear();
    SIM_AWAIT(AllDone(calls));
  }
}

TEST_F(Refusals, ByDefaultOneMethodCannotTakeEveryHandler) {
  Boot({.limits = {.max_active_handlers = 1024}});
  for (int i = 0; i < 1024; ++i) session_.Call(kHold, {}, {});
  network_.RunFor(10ms);
  EXPECT_EQ(held_.size(), 896);
  EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
}

TEST_F(Refusals, ASessionAtItsLimitLeavesTheOthersAlone) {
  Boot({.limits = {.max_active_handlers_per_session = 2}});
  for (int i = 0; i < 2; ++i) session_.Call(kHold, {}, {});
  EXPECT_THAT(session_.CallBlocking(kEcho, {}).status(),
              DidNotRun(StatusCode::kResourceExhausted, "per_session"));
  EXPECT_TRUE(client_->Connect("server:1").CallBlocking(kEcho, {}).ok());
}

TEST_F(Refusals, ACancelCallbackRunsOnceAndNeverAfterTheAnswer) {
  std::vector<int> told;
  const CallId cancelled = session_.Call(kHold, {}, {});
  session_.Call(kHold, {}, {.timeout = 1ms}, {});
  const CallId answered = session_.Call(kHold, {}, {});
  const CallId watched_late = session_.Call(kHold, {}, {});
  session_.Call(kHold, {}, {});
  SIM_AWAIT(held_.size() == 5);
  for (const int i : {0, 1, 2, 4}) held_[i].OnCancel([&, i] { told.push_back(i); });
  for (const CallId call : {cancelled, answered, watched_late}) session_.Cancel(call);
  std::move(held_[2]).Reply();
  network_.RunFor(2ms);
  held_[3].OnCancel([&] {
    told.push_back(3);
    std::move(held_[3]).Reply();
  });
  network_.RunFor(1ms);
  server_.reset();
  EXPECT_THAT(told, ::testing::ElementsAre(0, 1, 3, 4));
}

}  // namespace
}  // namespace flit::testing
