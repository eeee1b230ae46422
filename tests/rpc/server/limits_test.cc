// Overload: past each limit the caller is refused quickly, others are served, and nothing is lost.
#include <climits>

#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using ::testing::HasSubstr;
using namespace std::chrono_literals;

class Overload : public SimPair {
 protected:
  void ExpectQuickRefusal(Session& session, const char* cause, Message request = {}) {
    const Instant start = network_.Now();
    EXPECT_THAT(session.CallBlocking(kEcho, std::move(request)).status(),
                DidNotRun(StatusCode::kResourceExhausted, cause));
    EXPECT_LT(network_.Now() - start, 200us);
  }

  void ExpectOthersAreServed(size_t size = 100) {
    Endpoint& other = AddClient();
    EXPECT_EQ(other.Connect("server:1")
                  .CallBlocking(kEcho, other.Allocate(size), {.timeout = 10ms})
                  .status(),
              absl::OkStatus());
  }

  void AnswerHeldRequests() {
    for (Request& request : std::exchange(held_, {})) Echo(std::move(request));
  }
};

TEST_F(Overload, EndsWithDifferentSettingsAgreeOnTheSmaller) {
  Boot({.limits = {.window = 3}}, {.limits = {.max_message_bytes = 5000}});
  std::vector<Outcome> calls;
  for (int i = 0; i < 10; ++i) calls.push_back(Start(session_, kHold, {}));
  network_.RunFor(1ms);
  EXPECT_EQ(held_.size(), 3);
  EXPECT_EQ(session_.stats().backlog, 7);
  while (!AllDone(calls)) {
    AnswerHeldRequests();
    network_.RunFor(1ms);
  }
  const Outcome too_large = Fetch(session_, 5001);
  SIM_AWAIT(too_large.done());
  EXPECT_THAT(too_large.status(), MayHaveRunWith(StatusCode::kResourceExhausted, "5000"));
}

TEST_F(Overload, QueuedCalls) {
  Boot({}, {.limits = {.max_queued_calls = 5}});
  std::vector<Outcome> calls;
  for (int i = 0; i < 5; ++i) calls.push_back(Start(session_, kEcho, {}));
  ExpectQuickRefusal(session_, "max_queued_calls");
  SIM_AWAIT(AllDone(calls));
  for (const Outcome& call : calls) EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Overload, FullTransmitQueueIsBackPressureNotFailure) {
  const sim::Host slow = Must(network_.AddHost("slow", {.link = {1e8}, .transmit_queue = 1}));
  Open(client_, slow, {});
  std::vector<Session> sessions;
  std::vector<Outcome> calls;
  for (int i = 0; i < 100; ++i) {
    sessions.push_back(client_->Connect("server:1"));
    calls.push_back(Start(sessions.back(), kEcho, Pattern(*client_, 50'000, i)));
  }
  SIM_AWAIT(AllDone(calls));
  for (int i = 0; i < 100; ++i) EXPECT_TRUE(HasPattern(calls[i].reply(), i));
}

TEST_F(Overload, Sessions) {
  std::string logged;
  Boot({.limits = {.max_sessions = 1}, .log = [&](LogLevel, std::string_view s) { logged = s; }});
  Session second = client_->Connect("server:1");
  ExpectQuickRefusal(second, "max_sessions");
  EXPECT_THAT(logged, HasSubstr("max_sessions"));
  EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  session_ = {};
  EXPECT_TRUE(second.CallBlocking(kEcho, {}).ok());
}

TEST_F(Overload, ActiveHandlers) {
  Boot({.limits = {.max_active_handlers = 2}});
  const std::vector<Outcome> calls = {Start(session_, kHold, {}), Start(session_, kHold, {})};
  ExpectQuickRefusal(session_, "max_active_handlers");
  AnswerHeldRequests();
  ExpectOthersAreServed();
  for (const Outcome& call : calls) EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Overload, OrphanedHandlersCountAgainstTheirSession) {
  Boot({.limits = {.window = 4}});
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(session_.CallBlocking(kHold, {}, {.timeout = 1ms}).status().code(),
              StatusCode::kDeadlineExceeded);
  }
  ExpectQuickRefusal(session_, "abandoned calls");
  ExpectOthersAreServed();
  held_.clear();
  EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
}

TEST_F(Overload, RequestThatDoesNotFitWaitsItsTurnWhileSmallOnesPass) {
  Boot({.limits = {.reassembly_bytes = 4 << 20}});
  std::vector<Outcome> calls;
  for (int i = 0; i < 5; ++i)
    calls.push_back(Start(session_, kHold, Pattern(*client_, 3 << 20, i)));
  for (int i = 0; i < 5; ++i) {
    network_.RunFor(1s);
    ASSERT_EQ(held_.size(), 1);
    EXPECT_EQ(server_->stats().reassembly_bytes, 3 << 20);
    ExpectOthersAreServed(60'000);
    AnswerHeldRequests();
    SIM_AWAIT(calls[i].done());
    EXPECT_TRUE(HasPattern(calls[i].reply(), i));
  }
}

TEST_F(Overload, OneSessionCannotTakeAllReassemblyMemory) {
  Boot({.limits = {.reassembly_bytes = 8 << 20, .reassembly_bytes_per_session = 2 << 20}});
  for (int i = 0; i < 20; ++i) session_.Call(kHold, client_->Allocate(1 << 20), nullptr);
  network_.RunFor(100ms);
  ExpectOthersAreServed(1 << 20);
}

TEST_F(Overload, ReplyThatDoesNotFitWaitsItsTurn) {
  Boot({}, {.limits = {.reassembly_bytes = 4 << 20}});
  std::vector<Outcome> calls;
  for (int i = 0; i < 5; ++i) calls.push_back(Fetch(session_, 3 << 20));
  uint64_t peak = 0;
  SIM_AWAIT((peak = std::max(peak, client_->stats().reassembly_bytes), AllDone(calls)));
  EXPECT_EQ(peak, 3 << 20);
  for (const Outcome& call : calls) EXPECT_TRUE(HasPattern(call.reply(), 0));
}

TEST_F(Overload, StalledRequestLosesItsReservation) {
  Boot({.limits = {.reassembly_bytes = 4 << 20}});
  const Outcome call = Start(session_, kEcho, client_->Allocate(3 << 20), {.timeout = kForever});
  network_.RunFor(100us);
  client_host_.Pause(20s);
  network_.RunFor(4s);
  EXPECT_EQ(server_->stats().reassembly_bytes, 3 << 20);
  network_.RunFor(3s);
  ExpectOthersAreServed(3 << 20);
  SIM_AWAIT(call.done());
  EXPECT_THAT(call.status(), DidNotRun(StatusCode::kAborted, "stalled"));
}

TEST_F(Overload, RetainedRepliesOfOneSession) {
  Boot({.limits = {.retained_bytes_per_session = 1 << 20}});
  const Outcome accepted = Fetch(session_, 8 << 20);
  ExpectQuickRefusal(session_, "retained_bytes_per_session");
  ExpectOthersAreServed();
  SIM_AWAIT(accepted.done());
  EXPECT_TRUE(HasPattern(accepted.reply(), 0));
  EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
}

TEST_F(Overload, RetainedRepliesOfTheEndpoint) {
  Boot({.limits = {.retained_bytes = 6 << 20}});
  const Outcome accepted = Fetch(session_, 8 << 20);
  ExpectQuickRefusal(session_, "retained_bytes");
  ExpectOthersAreServed();
  SIM_AWAIT(accepted.done());
  EXPECT_TRUE(HasPattern(accepted.reply(), 0));
}

TEST_F(Overload, UnclaimedReplyIsEvictedButItsCallDoesNotRunAgain) {
  Boot({.limits = {.retained_bytes = 6 << 20}});
  const Outcome call = Fetch(session_, 8 << 20, {.timeout = kForever});
  network_.RunFor(100us);
  client_host_.Pause(10s);
  network_.RunFor(6s);
  ExpectOthersAreServed();
  EXPECT_EQ(server_->stats().replies_evicted, 1);
  EXPECT_LT(server_->stats().retained_bytes, 1 << 20);
  SIM_AWAIT(call.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kDataLoss, "handler ran"));
  EXPECT_EQ(server_->stats().handler_runs, 2);
}

TEST_F(Overload, SessionThatOvershootsItsRetentionLosesItsOwnRepliesNotAnothers) {
  Boot({.limits = {.retained_bytes = 8 << 20, .retained_bytes_per_session = 2 << 20}});
  Session other = client_->Connect("server:1");
  const Outcome innocent = Fetch(other, 4 << 20);
  for (int i = 0; i < 50; ++i) session_.Call(kHold, {}, nullptr);
  SIM_AWAIT(held_.size() == 50 && server_->stats().retained_bytes != 0);
  for (Request& request : held_) std::move(request).Reply(server_->Allocate(1 << 20));
  EXPECT_EQ(server_->stats().replies_evicted, 46);
  SIM_AWAIT(innocent.done());
  EXPECT_TRUE(HasPattern(innocent.reply(), 0));
}

TEST_F(Overload, SliverOfALargeRequestDoesNotKeepItAliveUncounted) {
  size_t sliver = 0;
  // NOLINTNEXTLINE(bugprone-use-after-move): Reply takes the request after its argument is made.
  server_->Handle(9, [&](Request r) { std::move(r).Reply(r.ShareBody().Slice(0, sliver)); });
  sliver = 8;
  EXPECT_TRUE(HasPattern(Must(session_.CallBlocking(9, Pattern(*client_, 1 << 20, 1))), 1));
  network_.RunFor(1ms);
  EXPECT_LT(server_->stats().retained_bytes, 1000);
  const uint64_t mapped = server_->stats().pool_bytes;
  const MsgBuf reused = server_->Allocate(1 << 20);
  EXPECT_EQ(server_->stats().pool_bytes, mapped) << "the request's buffer is free again";

  sliver = 2000;
  ASSERT_TRUE(session_.CallBlocking(9, client_->Allocate(1 << 20)).ok());
  EXPECT_GT(server_->stats().retained_bytes, 1 << 20);
}

TEST_F(Overload, AtTwiceTheRetentionLimitEveryoneIsRefusedRatherThanRun) {
  Boot({.limits = {.retained_bytes = 3 << 20}});
  Session modest = client_->Connect("server:1");
  const Outcome accepted = Fetch(session_, 8 << 20);
  network_.RunFor(100us);
  ExpectQuickRefusal(modest, "retained_bytes");
  SIM_AWAIT(accepted.done());
  EXPECT_TRUE(HasPattern(accepted.reply(), 0));
}

TEST_F(Overload, RefusalMakesABusyClientReleaseTheRepliesThatItHas) {
  Boot({.limits = {.retained_bytes_per_session = 10'000}});
  for (int i = 0; i < 50; ++i) session_.Call(kHold, client_->Allocate(500), nullptr);
  SIM_AWAIT(held_.size() == 50);
  // It keeps the session from ever settling.
  const Request unanswered = std::move(held_.front());
  held_.erase(held_.begin());
  AnswerHeldRequests();
  network_.RunFor(1ms);
  ExpectQuickRefusal(session_, "retained_bytes_per_session");
  EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
}

TEST_F(Overload, StalledReplyLosesItsReservation) {
  const Outcome call = Fetch(session_, 8 << 20, {.timeout = kForever});
  network_.RunFor(200us);
  Lose(wire::FrameType::kReplyPiece, INT_MAX);
  SIM_AWAIT(call.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kAborted, "stalled"));
  EXPECT_EQ(client_->stats().reassembly_bytes, 0);
}

TEST_F(Overload, FailedAllocationFailsThatCallAlone) {
  Boot({.limits = {.pool_bytes = 4 << 20}}, {.limits = {.pool_bytes = 1 << 20}});
  ExpectQuickRefusal(session_, "no buffer memory", client_->Allocate(8 << 20));
  network_.RunFor(1ms);
  const Outcome call = Fetch(session_, 2 << 20);
  SIM_AWAIT(call.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kResourceExhausted, "for the reply"));
  EXPECT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(1000)).ok());
}

TEST_F(Overload, HundredThousandCancellationsLeaveNothingBehind) {
  const SharedBuf large = client_->Allocate(1 << 20).Share();
  const SharedBuf reply = server_->Allocate(1 << 20).Share();
  server_->Handle(9, [&](Request request) { std::move(request).Reply(reply); });
  int cancelled = 0;
  for (int round = 0; round < 1000; ++round) {
    std::vector<CallId> calls;
    for (int i = 0; i < 100; ++i) {
      calls.push_back(session_.Call(9, i % 2 == 0 ? large : SharedBuf(), [&](auto outcome) {
        cancelled += absl::IsCancelled(outcome.status()) ? 1 : 0;
      }));
    }
    network_.RunFor(std::chrono::microseconds(round % 50));
    for (const CallId call : calls) session_.Cancel(call);
  }
  network_.RunFor(3s);
  EXPECT_EQ(cancelled, 100'000);
  EXPECT_GT(server_->stats().handler_runs, 10'000);
  for (const EndpointStats& stats : {server_->stats(), client_->stats()}) {
    EXPECT_EQ(stats.active_handlers + stats.retained_bytes + stats.reassembly_bytes, 0);
    EXPECT_EQ(stats.buffers_in_use, 1);
    EXPECT_LE(stats.pool_bytes, 4 << 20);
  }
  EXPECT_EQ(session_.stats().calls_in_flight + session_.stats().bytes_in_flight, 0);
}

TEST_F(Overload, DrainingEndsOnlyOnceTheClientHasItsReply) {
  const Outcome call = Start(session_, kHold, Pattern(*client_, 8 << 20, 1));
  network_.RunFor(100us);
  server_->BeginShutdown();
  Session late = client_->Connect("server:1");
  EXPECT_THAT(late.CallBlocking(kEcho, {}).status(),
              DidNotRun(StatusCode::kUnavailable, "shutting down"));
  SIM_AWAIT(held_.size() == 1);
  EXPECT_FALSE(server_->IsDrained());
  AnswerHeldRequests();
  SIM_AWAIT(server_->IsDrained());
  EXPECT_TRUE(HasPattern(call.reply(), 1));
}

}  // namespace
}  // namespace flit::testing
