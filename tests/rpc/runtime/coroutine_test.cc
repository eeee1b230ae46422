// Coroutines, in virtual time.
#include <vector>

#include "flit/rpc/when.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

constexpr MethodId kCoroutine = 10;

static_assert(!std::is_constructible_v<Handler, Task<> (*)(Request)>,
              "a plain handler would drop the task, and so cancel it");

class Coroutines : public SimPair {
 protected:
  Task<std::string> Say(MethodId method, std::string text) {
    const absl::StatusOr<MsgBuf> reply = co_await session_.CallAsync(method, client_->Copy(text));
    co_return reply.ok() ? std::string(reply->text()) : reply.status().ToString();
  }

  std::vector<PendingCall> StartHeldCalls(size_t count) {
    std::vector<PendingCall> calls;  // It grows, which moves calls that are under way.
    for (size_t i = 0; i < count; ++i) calls.push_back(session_.CallAsync(kHold, {}));
    EXPECT_TRUE(network_.RunUntil([&] { return held_.size() == count; }, 1s));
    return calls;
  }
};

TEST_F(Coroutines, AwaitCallsTimersAndEachOther) {
  const auto story = [&]() -> Task<std::string> {
    const std::string first = co_await Say(kEcho, "one");
    const Instant before = client_->Now();
    co_await client_->Sleep(5ms);
    EXPECT_GE(client_->Now() - before, 5ms);
    Task<std::string> second = Say(kEcho, "two"), third = Say(kEcho, "three");
    const std::string last = co_await third;
    co_return first + co_await second + last;
  };
  EXPECT_EQ(client_->RunUntilDone(story()), "onetwothree");
}

TEST_F(Coroutines, OptionsApply) {
  const auto story = [&]() -> Task<> {
    const auto late = co_await session_.CallAsync(kHold, {}, {.timeout = 1ms});
    EXPECT_EQ(late.status().code(), StatusCode::kDeadlineExceeded);

    MsgBuf own = client_->Allocate(100);
    const std::byte* place = own.data();
    const auto reply = co_await session_.CallAsync(
        kEcho, {client_->Copy("a"), client_->Copy("b").Share()}, {}, std::move(own));
    EXPECT_EQ(reply->text(), "ab");
    EXPECT_EQ(reply->data(), place);
  };
  client_->RunUntilDone(story());
  EXPECT_EQ(client_->stats().buffers_in_use, 0);
}

TEST_F(Coroutines, AMillionThatNeverWaitDoNotOverflowTheStack) {
  const auto one = []() -> Task<int> { co_return 1; };
  const auto sum = [&]() -> Task<int> {
    int total = 0;
    for (int i = 0; i < 1'000'000; ++i) total += co_await one();
    co_return total;
  };
  EXPECT_EQ(sum().result(), 1'000'000);
}

TEST_F(Coroutines, DestroyingASuspendedOneCancelsItsCall) {
  bool resumed = false;
  const auto outer = [&]() -> Task<> {
    co_await Say(kHold, "x");
    resumed = true;
  };
  Task<> task = outer();
  SIM_AWAIT(held_.size() == 1);
  task = {};
  SIM_AWAIT(held_[0].cancelled());
  Echo(std::move(held_[0]));
  network_.RunFor(1ms);
  EXPECT_FALSE(resumed);
  EXPECT_EQ(client_->stats().calls_failed, 1);
}

TEST_F(Coroutines, OneMayBeDestroyedBetweenItsSessionsEndAndItsCallbacks) {
  Task<std::string> task = Say(kHold, "x");
  SIM_AWAIT(held_.size() == 1);
  session_ = {};
  task = {};
  SIM_AWAIT(client_->stats().calls_failed == 1);
}

TEST_F(Coroutines, DestroyingASleeperCancelsItsTimerAndItMayOutliveTheEndpoint) {
  int woken = 0;
  const auto nap = [&]() -> Task<> {
    co_await client_->Sleep(1ms);
    ++woken;
  };
  Task<> destroyed = nap(), kept = nap();
  destroyed = {};
  network_.RunFor(2ms);
  EXPECT_EQ(woken, 1);
  const Task<> survivor = nap();
  client_.reset();
  EXPECT_FALSE(survivor.done());
}

TEST_F(Coroutines, CancelLeavesAStatus) {
  PendingCall unsent = session_.CallAsync(kHold, {});
  EXPECT_TRUE(unsent.Cancel());
  EXPECT_FALSE(unsent.Cancel());
  SIM_AWAIT(unsent.done());
  EXPECT_THAT(unsent.result().status(), DidNotRun(StatusCode::kCancelled, ""));
}

TEST_F(Coroutines, HandlerAwaitsAndAnswers) {
  server_->Handle(kCoroutine, [&](Request request) -> Task<> {
    if (request.text() == "drop") co_return;
    co_await server_->Sleep(1ms);
    Echo(std::move(request));
  });
  EXPECT_EQ(client_->RunUntilDone(Say(kCoroutine, "later")), "later");
  EXPECT_THAT(client_->RunUntilDone(Say(kCoroutine, "drop")), ::testing::HasSubstr("dropped"));
}

TEST_F(Coroutines, EndpointCompletesTheCallsOfSpawnedOnesAndThenDestroysThem) {
  std::vector<std::string> events;
  const auto retry_for_ever = [&]() -> Task<> {
    const std::shared_ptr<void> local(nullptr, [&](void*) { events.emplace_back("destroyed"); });
    Endpoint& endpoint = *client_;
    while (true) {
      const auto reply = co_await session_.CallAsync(kHold, {});
      events.push_back(absl::StatusCodeToString(reply.status().code()));
      co_await endpoint.Sleep(1s);
    }
  };
  client_->Spawn(retry_for_ever());
  client_->Spawn(client_->Sleep(1us));
  client_->Spawn(client_->Sleep(1h));
  SIM_AWAIT(held_.size() == 1);
  client_.reset();
  EXPECT_THAT(events, ::testing::ElementsAre("CANCELLED", "destroyed"));
  EXPECT_THAT(session_.CallAsync(kEcho, {}).result().status(),
              DidNotRun(StatusCode::kCancelled, "destroyed"));
}

TEST_F(Coroutines, WhenAllWaitsForTheLastEvenAfterAFailure) {
  std::vector<PendingCall> calls = StartHeldCalls(3);
  calls.push_back(session_.CallAsync(999, {}));
  Task<absl::Status> all = WhenAll(calls);
  for (const size_t i : {2, 0, 1}) {
    network_.RunFor(1ms);
    EXPECT_FALSE(all.done());
    Echo(std::move(held_[i]));
  }
  SIM_AWAIT(all.done());
  EXPECT_THAT(all.result(), MayHaveRunWith(StatusCode::kUnimplemented, "999"));
  EXPECT_TRUE(calls[1].result().ok());
}

TEST_F(Coroutines, WhenFirstCountsOnlySuccesses) {
  std::vector<PendingCall> calls = StartHeldCalls(4);
  Task<absl::Status> quorum = WhenFirst(2, calls);
  std::move(held_[0]).Fail(absl::AbortedError("no"));
  Echo(std::move(held_[3]));
  network_.RunFor(1ms);
  EXPECT_FALSE(quorum.done());
  Echo(std::move(held_[1]));
  SIM_AWAIT(quorum.done());
  EXPECT_EQ(quorum.result(), absl::OkStatus());
  EXPECT_FALSE(calls[2].done());

  EXPECT_EQ(WhenFirst(4, calls).result(), absl::AbortedError("no")) << "without waiting";
  EXPECT_EQ(WhenFirst(0, calls).result(), absl::OkStatus());
  calls.clear();
  SIM_AWAIT(held_[2].cancelled());
  EXPECT_EQ(WhenFirst(1, calls).result().code(), StatusCode::kInvalidArgument);
}

TEST_F(Coroutines, WaitCanBeGivenUpAndTakenUpAgain) {
  std::vector<Task<>> naps;
  for (const Duration length : {3ms, 1ms, 2ms}) naps.push_back(client_->Sleep(length));
  EXPECT_FALSE(WhenAll(naps).done());
  EXPECT_EQ(client_->RunUntilDone(WhenFirst(2, naps)), absl::OkStatus());
  EXPECT_FALSE(naps[0].done());
  EXPECT_EQ(client_->RunUntilDone(WhenAll(naps)), absl::OkStatus());
}

TEST_F(Coroutines, WrongUseIsReported) {
  std::vector<PendingCall> calls = StartHeldCalls(1);
  EXPECT_DEATH(calls[0].result().IgnoreError(), "unfinished");
  const Task<absl::Status> waiter = WhenAll(calls);
  EXPECT_DEATH(WhenAll(calls).done(), "two coroutines");
  EXPECT_DEATH(calls.reserve(100), "while a coroutine waited");
  EXPECT_DEATH(calls.clear(), "while a coroutine waited");
  std::array naps = {client_->Sleep(1s)};
  const Task<absl::Status> sleeper = WhenAll(naps);
  EXPECT_DEATH(naps[0] = {}, "while a coroutine waited");
}

#if !defined(__clang__) && __GNUC__ * 100 + __GNUC_MINOR__ < 1203
Task<bool> AlwaysTrue() { co_return true; }

Task<> AwaitInCondition() {
  if (co_await AlwaysTrue()) co_return;
}

TEST(TaskDeathTest, SaysThatTheCompilerHasLaidOutItsFrameWrongly) {
  EXPECT_DEATH(std::ignore = AwaitInCondition(), "GCC before 12.3 miscompiles");
}
#endif

}  // namespace
}  // namespace flit::testing
