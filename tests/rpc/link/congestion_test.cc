// Rates and pacing, through the whole protocol in virtual time.
#include <cmath>

#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;
using namespace std::chrono_literals;

class Congestion : public SimPair {
 protected:
  // Keeps `window` calls in flight for `time`, and gives the payload's bits per second.
  double Goodput(size_t request, size_t reply, int window, Duration time,
                 const std::function<void()>& each_millisecond = {}) {
    const MethodId method = next_method_++;
    server_->Handle(method, [bytes = server_->Allocate(reply).Share()](Request r) {
      std::move(r).Reply(bytes);
    });
    const SharedBuf bytes = client_->Allocate(request).Share();
    int completed = 0;
    int pending = 0;
    bool running = true;
    const std::function<void()> call = [&] {
      ++pending;
      session_.Call(method, bytes, [&](const absl::StatusOr<MsgBuf>& outcome) {
        EXPECT_EQ(outcome.status(), absl::OkStatus());
        --pending;
        completed += running ? 1 : 0;
        if (running) call();
      });
    };
    for (int i = 0; i < window; ++i) call();
    for (Duration passed = {}; passed < time; passed += 1ms) {
      network_.RunFor(1ms);
      if (each_millisecond) each_millisecond();
    }
    running = false;
    EXPECT_TRUE(network_.RunUntil([&] { return pending == 0; }, 1min));
    return 8.0 * std::max(request, reply) * completed / std::chrono::duration<double>(time).count();
  }

  MethodId next_method_ = 100;
};

TEST_F(Congestion, UncongestedSessionIsNotPacedAndFillsTheLink) {
  EXPECT_GT(Goodput(1 << 20, 0, 2, 30ms), 23e9);
  EXPECT_GT(Goodput(0, 1 << 20, 2, 30ms), 23e9);
  EXPECT_GT(session_.stats().credit_stalls, 0) << "credits alone held it back";
  EXPECT_EQ(session_.stats().rate_bits_per_s, kNoRateLimit);
}

TEST_F(Congestion, PausesOfEitherHostAreNotTakenForCongestion) {
  for (const sim::Host* host : {&client_host_, &server_host_}) {
    for (const bool replies : {false, true}) {
      const auto measure = [&](bool enabled) {
        Boot({.congestion = {.enabled = enabled}}, {.congestion = {.enabled = enabled}});
        return Goodput(replies ? 0 : 256 << 10, replies ? 256 << 10 : 0, 2, 60ms,
                       [&, ms = 0]() mutable {
                         if (++ms % 6 == 0) host->Pause(ms % 12 == 0 ? 1ms : 3ms);
                       });
      };
      EXPECT_GT(measure(true), 0.97 * measure(false)) << host->name() << replies;
    }
  }
}

TEST_F(Congestion, HostThatWakesSlowlyIsNotTakenForCongestion) {
  for (const sim::Host* host : {&client_host_, &server_host_}) {
    Boot();
    network_.SetFilter([host](const sim::Datagram& datagram) {
      if (datagram.to.starts_with(host->name())) host->Pause(900us);
      return true;
    });
    Goodput(0, 32, 1, 300ms);
    EXPECT_EQ(session_.stats().rate_bits_per_s, kNoRateLimit) << host->name();
  }
}

TEST_F(Congestion, QueueInFrontOfASlowLinkBringsTheRateDownToIt) {
  const sim::Host slow = Must(network_.AddHost("slow", {.link = {1e9}}));
  Open(server_, slow, {.listen = "slow:1"});
  session_ = client_->Connect("slow:1");
  Goodput(64 << 10, 0, 4, 50ms);
  // A session's credit alone would keep a millisecond's queue.
  Duration worst = {};
  EXPECT_GT(Goodput(64 << 10, 0, 4, 100ms, [&] { worst = std::max(worst, session_.stats().rtt); }),
            0.9e9);
  EXPECT_LT(worst, 500us);
}

TEST_F(Congestion, HeavyLossCutsTheRateWhichThenRecovers) {
  ASSERT_TRUE(network_.SetFaults({.loss = 0.15}).ok());
  EXPECT_LT(Goodput(1 << 20, 0, 1, 50ms), 10e9);
  network_.Heal();
  Goodput(1 << 20, 0, 2, 50ms);
  EXPECT_EQ(session_.stats().rate_bits_per_s, kNoRateLimit);
}

TEST_F(Congestion, RateLimitHoldsForEverySizeInEachDirection) {
  ASSERT_EQ(session_.SetRateLimit(100e6), absl::OkStatus());
  EXPECT_EQ(session_.stats().rate_bits_per_s, 100e6);
  for (const size_t size : {1000, 3000, 100'000}) {
    EXPECT_NEAR(Goodput(size, 0, 2, 400ms), 98e6, 4e6) << size;
    EXPECT_NEAR(Goodput(0, size, 2, 400ms), 98e6, 4e6) << size;
  }
  ASSERT_EQ(session_.SetRateLimit(kNoRateLimit), absl::OkStatus());
  EXPECT_GT(Goodput(1 << 20, 0, 2, 10ms), 20e9);
}

TEST_F(Congestion, RaisingTheLimitTakesEffectAtOnce) {
  ASSERT_EQ(session_.SetRateLimit(kMinRateLimit), absl::OkStatus());
  const Outcome call = Start(session_, kEcho, client_->Allocate(1 << 20));
  network_.RunFor(100ms);
  ASSERT_EQ(session_.SetRateLimit(kNoRateLimit), absl::OkStatus());
  EXPECT_TRUE(network_.RunUntil([&] { return call.done(); }, 2ms));
}

TEST_F(Congestion, RateFarBelowAPacketPerRoundTripWorksWithoutChatter) {
  Boot({}, {.congestion = {.session_limit_bits_per_s = kMinRateLimit}});
  const Instant start = network_.Now();
  EXPECT_TRUE(HasPattern(
      Must(session_.CallBlocking(kEcho, Pattern(*client_, 125'000, 1), {.timeout = 1min})), 1));
  EXPECT_NEAR(std::chrono::duration<double>(network_.Now() - start).count(), 20, 1);
  EXPECT_LT(client_->stats().packets_sent, 1200);
}

TEST_F(Congestion, SmallCallDoesNotWaitBehindLargeOnes) {
  for (const double limit : {kNoRateLimit, 10e6}) {
    Boot({}, {.congestion = {.session_limit_bits_per_s = limit}});
    const Outcome upload = Start(session_, kEcho, client_->Allocate(32 << 20));
    const Outcome download = Fetch(session_, 32 << 20);
    for (int i = 0; i < 5; ++i) {
      network_.RunFor(limit == kNoRateLimit ? 1ms : 10ms);
      const Instant start = network_.Now();
      ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Allocate(32)).ok());
      EXPECT_LT(network_.Now() - start, 100us);
    }
    EXPECT_FALSE(upload.done() || download.done());
  }
}

TEST_F(Congestion, CallThatEndsWhileItsSessionIsInTheWheelLeavesNothing) {
  const std::vector<std::function<void(CallId)>> endings = {
      [&](CallId id) { session_.Cancel(id); },
      [&](CallId) { session_ = {}; },
      [&](CallId) { server_->BeginShutdown(); },  // Then a refusal comes for a paced call.
      [&](CallId) { client_.reset(); },
  };
  for (const auto& end : endings) {
    Boot({}, {.congestion = {.session_limit_bits_per_s = 1e6}});
    session_.Call(kEcho, client_->Allocate(3000), nullptr);
    const Outcome call;
    const CallId id = session_.Call(kEcho, client_->Allocate(1 << 20), call.Callback());
    network_.RunFor(1us);
    end(id);
    SIM_AWAIT(call.done());
    EXPECT_FALSE(MayHaveRun(call.status()));
    network_.RunFor(1s);
    EXPECT_EQ(server_->stats().buffers_in_use + (client_ ? client_->stats().buffers_in_use : 0), 0);
  }
}

TEST_F(Congestion, ShortcutsThatAreOffReallyAre) {
  Boot({.shortcuts = {.preallocated_replies = false, .in_place_requests = false}},
       {.shortcuts = {.packet_sharing = false}});
  const uint64_t before = client_->stats().packets_sent;
  for (int i = 0; i < 20; ++i) session_.Call(kHold, client_->Allocate(10), nullptr);
  SIM_AWAIT(held_.size() == 20);
  EXPECT_GE(client_->stats().packets_sent - before, 20);
  EXPECT_EQ(server_->stats().rx_bytes_copied, 200);
  const MsgBuf reply = held_[0].Allocate(10);
  EXPECT_EQ(server_->stats().buffers_in_use, 20);
}

TEST_F(Congestion, NonsenseIsRefusedByName) {
  const auto error = [](const CongestionOptions& options) {
    return Endpoint::Create({.congestion = options}).status().ToString();
  };
  EXPECT_THAT(error({.session_limit_bits_per_s = 0}), HasSubstr("session_limit_bits_per_s"));
  EXPECT_THAT(error({.session_credit_bytes = 0}), HasSubstr("session_credit_bytes"));
  EXPECT_THAT(error({.receive_budget_bytes = 1}), HasSubstr("receive_budget_bytes"));
  EXPECT_THAT(error({.low_rtt = -1us}), HasSubstr("congestion.low_rtt"));
  EXPECT_THAT(error({.low_rtt = 1ms, .high_rtt = 1ms}), HasSubstr("congestion.high_rtt"));
  EXPECT_THAT(error({.low_per_base_rtt = 20}), HasSubstr("high_per_base_rtt"));
  EXPECT_THAT(error({.step_bits_per_s = NAN}), HasSubstr("step_bits_per_s"));
  EXPECT_THAT(error({.decrease = 1.5}), HasSubstr("congestion.decrease"));
  EXPECT_THAT(error({.high_decrease = 0}), HasSubstr("high_decrease"));
  EXPECT_THAT(error({.loss_decrease = -1}), HasSubstr("loss_decrease"));
  EXPECT_THAT(error({.min_bits_per_s = INFINITY}), HasSubstr("min_bits_per_s"));
  EXPECT_THAT(error({.gradient_unit = 0us}), HasSubstr("gradient_unit"));
  EXPECT_THAT(error({.gradient_smoothing = 2}), HasSubstr("gradient_smoothing"));
  EXPECT_THAT(error({.hyperactive_after = 0}), HasSubstr("hyperactive_after"));
  EXPECT_THAT(error({.hyperactive_factor = 0}), HasSubstr("hyperactive_factor"));
  EXPECT_THAT(session_.SetRateLimit(NAN).ToString(), HasSubstr("rate limit"));
}

}  // namespace
}  // namespace flit::testing
