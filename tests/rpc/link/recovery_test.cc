// Loss, delay, pauses and restarts, each as a story in virtual time.
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using wire::FrameType;
using wire::PacketType;
using namespace std::chrono_literals;

using Recovery = SimPair;

TEST_F(Recovery, LostReplyIsResentWithoutRunningTheHandlerAgain) {
  Lose(FrameType::kReply, 3);
  EXPECT_EQ(Must(session_.CallBlocking(kEcho, client_->Copy("once"))).text(), "once");
  EXPECT_EQ(server_->stats().handler_runs, 1);
  EXPECT_EQ(server_->stats().retransmits, 3);
}

TEST_F(Recovery, RequestResentBecauseItsFirstCopyWasOnlyLateRunsOnce) {
  Capture([first = true](const sim::Datagram&) mutable { return !std::exchange(first, false); });
  const Outcome call = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == 1);
  Inject(Captured(captured_[0]));
  network_.RunFor(1ms);
  EXPECT_EQ(held_.size(), 1);
}

TEST_F(Recovery, LateRequestDoesNotRunAfterItsSlotWasReusedOrForgotten) {
  for (const Duration wait : {Duration(1ms), Duration(1s)}) {
    captured_.clear();
    Capture([first = true](const sim::Datagram&) mutable { return !std::exchange(first, false); });
    ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
    ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
    network_.RunFor(wait);
    const EndpointStats before = server_->stats();
    Inject(Captured(captured_[0]));
    network_.RunFor(1s);
    EXPECT_EQ(server_->stats().handler_runs, before.handler_runs);
    EXPECT_EQ(server_->stats().drops.duplicate, before.drops.duplicate) << "it has to get that far";
  }
}

TEST_F(Recovery, OnlyTheLostPieceIsSentAgainAndNoTimerIsNeeded) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, Pattern(*client_, 1 << 20, 0)).ok());
  for (const FrameType type : {FrameType::kCallPiece, FrameType::kReplyPiece}) {
    int pieces = 0;
    network_.SetFilter(
        [&](const sim::Datagram& d) { return !Carries(d, type) || ++pieces != 100; });
    const EndpointStats before = client_->stats();
    EXPECT_TRUE(HasPattern(Must(session_.CallBlocking(kEcho, Pattern(*client_, 1 << 20, 1))), 1));
    EXPECT_EQ(client_->stats().retransmits, before.retransmits + 1);
    EXPECT_EQ(client_->stats().loss_timeouts, before.loss_timeouts);
    EXPECT_LE(pieces, (1 << 20) / 4036 + 4);
    network_.SetFilter(nullptr);
  }
}

TEST_F(Recovery, HandlersOwnCallLeavesBeforeItsAcknowledgementAndNothingIsResent) {
  constexpr MethodId kForward = 77;
  Session onward = server_->Connect(AddClient({.listen = "extra0:1"}).address());
  SIM_AWAIT(onward.state() == SessionState::kConnected);
  server_->Handle(kForward, [&](Request request) {
    onward.Call(kEcho, request.Copy("on"), {});
    held_.push_back(std::move(request));
  });
  network_.RunFor(1ms);
  Capture();
  session_.Call(kForward, {}, {});
  SIM_AWAIT(captured_.size() >= 3);
  EXPECT_EQ(captured_[1].to, "extra0:1");
  EXPECT_EQ(captured_[2].to, client_->address());
  network_.RunFor(1ms);
  EXPECT_EQ(client_->stats().retransmits + server_->stats().retransmits, 0);
}

TEST_F(Recovery, LostPermitAndLostCancelAreRepeated) {
  Lose(FrameType::kPermit, 2);
  const Outcome call;
  const CallId id = session_.Call(kHold, Pattern(*client_, 1 << 20, 0), call.Callback());
  SIM_AWAIT(held_.size() == 1);
  Lose(FrameType::kDone, 2);
  session_.Cancel(id);
  ASSERT_TRUE(network_.RunUntil([&] { return held_[0].cancelled(); }, 10ms));
}

TEST_F(Recovery, SlowHandlerHoldsNoCreditIsNotResentAndItsLostReplyIsRecovered) {
  const Outcome call = Start(session_, kHold, Pattern(*client_, 1000, 0), {.timeout = 1h});
  network_.RunFor(10min);
  EXPECT_EQ(session_.stats().bytes_in_flight, 0);
  EXPECT_EQ(session_.stats().retransmits, 0);
  EXPECT_LT(session_.stats().rtt, 10us);
  EXPECT_LT(client_->stats().packets_sent, 10 * 60 * 5 + 30);

  Lose(FrameType::kReply);
  Echo(std::move(held_.at(0)));
  ASSERT_TRUE(network_.RunUntil([&] { return call.done(); }, 201ms));
  EXPECT_TRUE(HasPattern(call.reply(), 0));
}

TEST_F(Recovery, HandlerSeesTheClientsDeadline) {
  const Instant deadline = network_.Now() + 30ms;
  Lose(FrameType::kCall);
  const Outcome call = Start(session_, kHold, {}, {.timeout = 1s, .deadline = deadline});
  SIM_AWAIT(held_.size() == 1);
  EXPECT_GE(held_[0].deadline(), deadline);
  EXPECT_LT(held_[0].deadline(), deadline + 10us);
  EXPECT_EQ(held_[0].peer().address, client_->address());
  SIM_AWAIT(call.done());
  EXPECT_EQ(network_.Now(), deadline);
  SIM_AWAIT(held_[0].cancelled());
}

TEST_F(Recovery, DefaultTimeoutAppliesOnlyToACallWithNoLimitOfItsOwn) {
  const Instant start = network_.Now();
  session_.CallBlocking(kHold, {}).IgnoreError();
  EXPECT_NEAR((network_.Now() - start) / 1ms, 10'000, 1);
  session_.CallBlocking(kHold, {}, {.deadline = start + 1min}).IgnoreError();
  EXPECT_EQ(network_.Now(), start + 1min);
}

TEST_F(Recovery, TimeoutOfACallMadeOutsideAPollStartsWhenItLeaves) {
  client_host_.Pause(1s);
  const Outcome call = Start(session_, kEcho, {}, {.timeout = 1ms});
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Recovery, LateReplyToATimedOutCallIsNotTakenForTheNextCallsInItsSlot) {
  Lose(FrameType::kDone, 1000);
  const Outcome first = Start(session_, kHold, {}, {.timeout = 1ms});
  SIM_AWAIT(first.done());
  std::move(held_[0]).Reply(server_->Copy("stale"));
  const Outcome second = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == 2);
  std::move(held_[1]).Reply(server_->Copy("fresh"));
  SIM_AWAIT(second.done());
  EXPECT_EQ(second.text(), "fresh");
}

TEST_F(Recovery, ForwardedErrorCountsAsHavingRun) {
  Session backend = server_->Connect("server:1");
  server_->Handle(9, [&](Request request) {
    backend.Call(404, {}, [request = std::move(request)](absl::StatusOr<MsgBuf> reply) mutable {
      EXPECT_FALSE(MayHaveRun(reply.status()));
      std::move(request).Fail(reply.status());
    });
  });
  EXPECT_THAT(session_.CallBlocking(9, {}).status(),
              MayHaveRunWith(StatusCode::kUnimplemented, "404"));
}

TEST_F(Recovery, DeadServerFailsCallsInTheStatedTimeAndTheSessionRecovers) {
  const Outcome running = Start(session_, kHold, {}, {.timeout = kForever});
  network_.RunFor(3s);
  server_host_.Crash();
  const Instant death = network_.Now();
  const Outcome half_sent =
      Start(session_, kEcho, client_->Allocate(1 << 20), {.timeout = kForever});
  SIM_AWAIT(running.done() && half_sent.done());
  EXPECT_GE(network_.Now() - death, 5s);
  EXPECT_LE(network_.Now() - death, 5400ms);
  EXPECT_THAT(running.status(), MayHaveRunWith(StatusCode::kUnavailable, "no answer"));
  EXPECT_THAT(half_sent.status(), DidNotRun(StatusCode::kUnavailable, "no answer"));
  EXPECT_EQ(session_.state(), SessionState::kUnreachable);
  EXPECT_THAT(session_.CallBlocking(kEcho, {}, {.timeout = kForever}).status(),
              DidNotRun(StatusCode::kUnavailable, "no answer"));

  StartServer();
  ASSERT_TRUE(network_.RunUntil([&] { return session_.state() == SessionState::kConnected; }, 1s));
  EXPECT_TRUE(session_.CallBlocking(kEcho, {}).ok());
}

TEST_F(Recovery, UnknownSessionIsNoProofButAnUnfinishedRequestCarriesOver) {
  Lose(FrameType::kReply, 1000);
  const Outcome ran = Start(session_, kEcho, {});
  const Outcome uploading = Start(session_, kEcho, Pattern(*client_, 8 << 20, 5));
  network_.RunFor(200us);
  ASSERT_EQ(server_->stats().handler_runs, 1);
  server_host_.Crash();
  StartServer();
  SIM_AWAIT(ran.done() && uploading.done());
  EXPECT_THAT(ran.status(), MayHaveRunWith(StatusCode::kUnavailable, "restarted"));
  EXPECT_TRUE(HasPattern(uploading.reply(), 5));
  EXPECT_EQ(server_->stats().handler_runs, 1);
}

TEST_F(Recovery, ClientThatDoesNotPollForTenMinutesSucceedsOnItsNextCall) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  client_host_.Pause(10min);
  network_.RunFor(10min);
  EXPECT_EQ(server_->stats().server_sessions, 0) << "the lease has expired";
  EXPECT_EQ(session_.CallBlocking(kEcho, {}).status(), absl::OkStatus());
}

TEST_F(Recovery, NewCallWaitsUntilADoubtfulSessionWithCallsInFlightIsKnownToLive) {
  const Outcome old = Start(session_, kHold, {}, {.timeout = kForever});
  SIM_AWAIT(held_.size() == 1);
  client_host_.Pause(10min);
  network_.RunFor(9min);
  EXPECT_TRUE(held_[0].cancelled());
  const Outcome fresh = Start(session_, kEcho, {});
  network_.RunFor(2min);
  EXPECT_THAT(old.status(), MayHaveRunWith(StatusCode::kUnavailable, "expired"));
  EXPECT_EQ(fresh.status(), absl::OkStatus());
}

TEST_F(Recovery, ReplyThatWaitedOutOurOwnPauseBeatsTheTimers) {
  std::vector<Outcome> calls;
  for (int i = 0; i < 100; ++i) calls.push_back(Start(session_, kHold, {}, {.timeout = 1s}));
  SIM_AWAIT(held_.size() == calls.size());
  client_host_.Pause(20s);
  // A packet each, so that they take several polls to read.
  for (Request& request : held_) {
    std::move(request).Reply();
    network_.RunFor(10us);
  }
  SIM_AWAIT(AllDone(calls));
  for (const Outcome& call : calls) EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Recovery, OurOwnPauseIsNotHeldAgainstThePeer) {
  // The client pauses after a request is lost: the server has had no chance to answer.
  Lose(FrameType::kCall);
  const Outcome call = Start(session_, kEcho, {}, {.timeout = kForever});
  network_.RunFor(10us);
  client_host_.Pause(20s);
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());

  // The server pauses for longer than a lease.
  network_.RunFor(1s);
  server_host_.Pause(10min);
  network_.RunFor(10min + 1s);
  EXPECT_EQ(server_->stats().server_sessions, 1);
  EXPECT_GT(server_->stats().longest_poll_gap, 9min);
}

TEST_F(Recovery, PausedServerGetsOneProbeForEachExpiryAndNoResends) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  server_host_.Pause(2s);
  const EndpointStats before = client_->stats();
  const Outcome call = Start(session_, kEcho, {});
  network_.RunFor(1999ms);
  const EndpointStats after = client_->stats();
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_EQ(client_->stats().retransmits, 0);
  EXPECT_EQ(after.packets_sent - before.packets_sent, 1 + after.loss_timeouts);
  EXPECT_LT(after.loss_timeouts, 25);
}

TEST_F(Recovery, ReplayedSessionRunsNothingAndDisturbsNoLiveOne) {
  Capture();
  Boot();
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  const std::vector<Captured> recording = std::exchange(captured_, {});
  const auto replay = [&] {
    for (const Captured& datagram : recording) {
      Inject(datagram);
      network_.RunFor(100us);
    }
  };
  replay();
  EXPECT_EQ(server_->stats().server_sessions, 1);
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  EXPECT_EQ(session_.stats().reconnects, 0);

  // The cookie is still good, so this opens a session, but with another token.
  session_ = {};
  SIM_AWAIT(server_->stats().server_sessions == 0);
  replay();
  EXPECT_EQ(server_->stats().server_sessions, 1);
  EXPECT_EQ(server_->stats().handler_runs, 2);
}

TEST_F(Recovery, StrangerGetsNoStateAndNoAnswerLargerThanItsPacket) {
  Capture([](const sim::Datagram& datagram) { return !Is(datagram, PacketType::kCookie); });
  Session stranger = client_->Connect("server:1");
  network_.RunFor(10us);
  std::vector<Captured> triggers(3, captured_.at(0));
  triggers[1].bytes[1] = std::byte{99};  // Another version.
  triggers[2].bytes.resize(sizeof(wire::ClientHeader));
  triggers[2].bytes[2] = static_cast<std::byte>(PacketType::kClientData);
  for (const Captured& trigger : triggers) {
    captured_.clear();
    Inject(trigger);
    network_.RunFor(10us);
    ASSERT_EQ(captured_.size(), 1);
    EXPECT_LE(captured_[0].bytes.size(), trigger.bytes.size());
  }
  EXPECT_EQ(server_->stats().server_sessions, 1);
}

TEST_F(Recovery, MalformedPacketsAreCountedAndDropped) {
  Capture([](const sim::Datagram&) { return false; });
  const Outcome call = Start(session_, kEcho, client_->Copy("intact"));
  network_.RunFor(10us);
  network_.SetFilter(nullptr);
  std::vector<Captured> damaged(4, captured_.at(0));
  damaged[0].bytes.pop_back();
  damaged[1].bytes.resize(5);
  damaged[2].bytes[0] = std::byte{0};
  damaged[3].bytes[sizeof(wire::ClientHeader)] = std::byte{100};
  for (const Captured& datagram : damaged) Inject(datagram);
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.text(), "intact");
  EXPECT_EQ(server_->stats().drops.malformed, 4);
}

TEST_F(Recovery, RepliesFollowAClientWhoseAddressChanges) {
  // A NAT, which after a while maps the client to another port.
  Must(network_.AddHost("nat"));
  std::string mapping = "nat:1";
  network_.SetFilter([&](const sim::Datagram& d) {
    if (d.to == "server:1") {
      EXPECT_TRUE(network_.Inject({mapping, d.to, d.bytes}).ok());
    } else if (d.to == mapping) {
      EXPECT_TRUE(network_.Inject({"nat:9", client_->address(), d.bytes}).ok());
    }
    return false;
  });
  Session session = client_->Connect("server:1");
  EXPECT_TRUE(session.CallBlocking(kEcho, {}).ok());
  mapping = "nat:2";
  EXPECT_TRUE(session.CallBlocking(kEcho, Pattern(*client_, 100'000, 0)).ok());
  EXPECT_EQ(session.stats().reconnects, 0);
  network_.SetFilter(nullptr);
}

TEST_F(Recovery, PacketsStartSmallGrowAndShrinkWhenThePathSilentlyDoes) {
  EXPECT_EQ(session_.stats().packet_bytes, 1200);
  ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(1 << 20)).ok());
  EXPECT_EQ(session_.stats().packet_bytes, 4096);

  ASSERT_TRUE(network_.SetFaults({.path_mtu = 1472}).ok());
  for (const size_t size : {3000, 1 << 20}) {
    EXPECT_TRUE(HasPattern(Must(session_.CallBlocking(kEcho, Pattern(*client_, size, 1))), 1));
  }
  EXPECT_EQ(session_.stats().packet_bytes, 1472);
}

TEST_F(Recovery, LostReplyIsRecoveredWhenItsRequestIsResentInPieces) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(1 << 20)).ok());
  network_.RunFor(1s);
  int replies = 0;
  Capture([&](const sim::Datagram& d) {
    return d.bytes.size() < 1300 && !(Carries(d, FrameType::kReply) && ++replies == 1);
  });
  const Outcome call = Start(session_, kHold, client_->Allocate(3000), {.timeout = kForever});
  SIM_AWAIT(session_.stats().retransmits == 1);
  Inject(Captured(captured_.at(0)));
  SIM_AWAIT(held_.size() == 1);
  std::move(held_[0]).Reply();
  SIM_AWAIT(call.done());
  EXPECT_EQ(replies, 2);
  network_.SetFilter(nullptr);
}

TEST_F(Recovery, PathThatDropsLargePacketsOnlyOnTheWayBackStillDeliversReplies) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(1 << 20)).ok());
  network_.SetFilter(
      [](const sim::Datagram& d) { return d.to == "server:1" || d.bytes.size() < 1300; });
  const Outcome call = Fetch(session_, 3000);
  SIM_AWAIT(call.done());
  EXPECT_TRUE(HasPattern(call.reply(), 0));
}

TEST_F(Recovery, CancelledCallsMemoryIsReleasedOnlyAfterTheNicHasReadIt) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(1 << 20)).ok());
  std::vector<std::byte> memory(1 << 20, std::byte{1});
  bool released = false;
  MsgBuf request = Must(Must(client_->RegisterMemory(memory)).Wrap(memory, [&] {
    released = true;
    std::ranges::fill(memory, std::byte{2});
  }));
  const uint64_t copied = client_->stats().tx_bytes_copied;
  const Outcome call;
  const CallId id = session_.Call(kEcho, std::move(request), call.Callback());
  network_.RunFor(50us);
  session_.Cancel(id);
  SIM_AWAIT(call.done());
  EXPECT_FALSE(released);
  SIM_AWAIT(released);
  network_.RunFor(1ms);
  EXPECT_LT(client_->stats().tx_bytes_copied - copied, 256);
}

}  // namespace
}  // namespace flit::testing
