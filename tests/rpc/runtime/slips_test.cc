// An application's ordinary slips must harm no other call, and show no peer another's bytes.
#include <stdexcept>

#include "flit/rpc/when.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;
using namespace std::chrono_literals;

constexpr MethodId kSlip = 20;

class Slips : public SimPair {
 protected:
  void SetUp() override {
    const auto log = [this](LogLevel level, std::string_view line) {
      if (level == LogLevel::kError) errors_.emplace_back(line);
    };
    Boot({.log = log}, {.log = log});
  }

  void TearDown() override {
    EXPECT_EQ(Must(session_.CallBlocking(kEcho, client_->Copy("alive"))).text(), "alive");
    SimPair::TearDown();
  }

  Task<> ThrowAfter(Duration delay) {
    if (delay != 0s) co_await server_->Sleep(delay);
    throw std::runtime_error("oops");
  }

  std::vector<std::string> errors_;
};

TEST_F(Slips, EveryWayToGetOrGrowABufferGivesZeros) {
  Request request;
  const std::vector<std::function<MsgBuf(size_t)>> ways = {
      [&](size_t size) { return server_->Allocate(size); },
      [&](size_t size) { return Must(server_->TryAllocate(size)); },
      [&](size_t size) { return request.Allocate(size); },
      [&](size_t size) { return Must(request.TryAllocate(size)); },
      [&](size_t size) { return server_->Connect("client:1").Allocate(size); },
      [&](size_t size) { return Must(server_->Connect("client:1").TryAllocate(size)); },
      [&](size_t size) {
        MsgBuf buffer = server_->Allocate(1);
        buffer.Resize(size);
        return buffer;
      },
      [&](size_t size) {
        MsgBuf buffer = server_->Allocate(size, kUninitialized);
        buffer.Resize(0);
        buffer.Resize(size);
        return buffer;
      }};
  const Outcome held = Start(session_, kHold, {});
  SIM_AWAIT(!held_.empty());
  request = std::move(held_[0]);
  for (const size_t size : {1, 64, 4096, 100'000, 3'000'000}) {
    for (size_t way = 0; way < ways.size(); ++way) {
      const std::byte* used = server_->Copy(std::string(size, 'S')).data();
      const MsgBuf buffer = ways[way](size);
      ASSERT_EQ(buffer.data(), used) << "the test needs the same buffer again";
      EXPECT_TRUE(buffer.text() == std::string(size, '\0')) << size << " bytes, way " << way;
    }
  }
}

TEST_F(Slips, GrowingAWrappedBufferLeavesTheApplicationsMemoryAlone) {
  std::string memory = "mine";
  const std::span bytes = std::as_writable_bytes(std::span(memory));
  MsgBuf buffer = Must(Must(server_->RegisterMemory(bytes)).Wrap(bytes));
  buffer.Resize(1);
  buffer.Resize(4);
  EXPECT_EQ(memory, "mine");
}

TEST_F(Slips, AHandlerThatThrowsFailsOnlyItsOwnCall) {
  server_->Handle(kSlip, [](Request request) {
    if (request.text() == "answer first") std::move(request).Reply();
    throw std::runtime_error("no\x1b");
  });
  const Outcome before = Start(session_, kEcho, {});
  const Outcome thrown = Start(session_, kSlip, {});
  const Outcome answered = Start(session_, kSlip, client_->Copy("answer first"));
  SIM_AWAIT(before.done() && thrown.done() && answered.done());
  EXPECT_TRUE(before.status().ok() && answered.status().ok());
  EXPECT_THAT(thrown.status(), MayHaveRunWith(StatusCode::kInternal, "threw an exception"));
  EXPECT_EQ(errors_, std::vector<std::string>(2, "a handler threw an exception: no\\x1b"));
  EXPECT_EQ(server_->stats().active_handlers, 0);
}

TEST_F(Slips, ACoroutineHandlerThatThrowsFailsItsCallWheneverItDoes) {
  server_->Handle(kSlip, [this](Request request) -> Task<> {
    co_await ThrowAfter(request.text() == "late" ? 1ms : 0ms);
    std::move(request).Reply();
  });
  for (const char* when : {"early", "late"}) {
    EXPECT_THAT(session_.CallBlocking(kSlip, client_->Copy(when)).status(),
                MayHaveRunWith(StatusCode::kInternal, "threw an exception"));
  }
  EXPECT_EQ(errors_, std::vector<std::string>(2, "a coroutine threw an exception: oops"));
}

TEST_F(Slips, ATasksExceptionReachesWhoeverWaitsForIt) {
  EXPECT_THROW(server_->RunUntilDone(ThrowAfter(1ms)), std::runtime_error);
  std::array tasks = {ThrowAfter(1ms)};
  EXPECT_THROW(server_->RunUntilDone(WhenAll(tasks)).IgnoreError(), std::runtime_error);
  ::testing::internal::CaptureStderr();
  std::ignore = ThrowAfter(0s);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "flit: a Task whose result was never read threw an exception: oops\n");
}

TEST_F(Slips, CallbacksThatThrowAreLoggedAndThePollGoesOn) {
  const auto fail = [](auto&&...) { throw 7; };
  server_->Handle(kSlip, [&](Request request) {
    request.bulk().Pull(0, request.Allocate(1), fail);
    std::move(request).Reply();
  });
  const auto await_errors = [&](size_t count) { SIM_AWAIT(errors_.size() == count); };
  session_.Call(kEcho, {}, fail);
  await_errors(1);
  session_.Call(kFirstReservedMethod, {}, fail);
  await_errors(2);
  client_->RunAfter(1ms, fail);
  await_errors(3);
  ASSERT_TRUE(client_->mailbox().Post(fail).ok());
  await_errors(4);
  const std::array<std::byte, 1> byte{};
  EXPECT_TRUE(session_.CallBlocking(kSlip, {}, {.bulk = {Bulk::Readable(byte)}}).ok());
  EXPECT_THAT(errors_, ElementsAre("a call's callback threw an exception",
                                   "a call's callback threw an exception",
                                   "a timer threw an exception", "a posted task threw an exception",
                                   "a bulk transfer's callback threw an exception"));
}

static_assert(SaturatingDuration(std::chrono::hours::max()) == kForever);
static_assert(SaturatingDuration(std::chrono::seconds::min()) == -kForever);
static_assert(SaturatingDuration(std::chrono::duration<uint64_t, std::nano>::max()) == kForever);
static_assert(SaturatingDuration(std::chrono::years(293)) == kForever);
static_assert(SaturatingDuration(std::chrono::years(292)) == std::chrono::years(292));

TEST_F(Slips, ADurationTooLongForNanosecondsMeansForEver) {
  constexpr auto kLongest = std::chrono::milliseconds::max();
  Boot({}, {.default_timeout = kLongest, .spin = kLongest});
  const Outcome by_default = Start(session_, kHold, {});
  const Outcome given = Start(session_, kHold, {}, {.timeout = kLongest});
  const PendingCall awaited = session_.CallAsync(kHold, {}, {.timeout = kLongest});
  const Task<> sleeper = client_->Sleep(kLongest);
  client_->RunAfter(kLongest, [] { ADD_FAILURE(); });
  network_.RunFor(20s);
  EXPECT_FALSE(by_default.done() || given.done() || awaited.done() || sleeper.done());
  ASSERT_EQ(held_.size(), 3);
  EXPECT_EQ(held_[0].deadline(), kNever);
  EXPECT_TRUE(client_->RunOnce(kLongest));
}

TEST_F(Slips, TheEarliestDeadlineAndTheLeastTimeoutHavePassed) {
  const auto expired = DidNotRun(StatusCode::kDeadlineExceeded, "");
  EXPECT_THAT(session_.CallBlocking(kEcho, {}, {.deadline = Instant::min()}).status(), expired);
  EXPECT_THAT(session_.CallBlocking(kEcho, {}, {.timeout = std::chrono::hours::min()}).status(),
              expired);
}

TEST_F(Slips, ErrorTextIsCutBetweenCharacters) {
  server_->Handle(kSlip, [](Request request) {
    const absl::Status status = absl::NotFoundError(std::string(request.text()));
    std::move(request).Fail(status);
  });
  const sim::Host small = Must(network_.AddHost("small", {.mtu = 576}));
  Open(extras_.emplace_back(), small, {});
  Session narrow = extras_.back()->Connect("server:1");
  for (Session* session : {&session_, &narrow}) {
    for (size_t lead = 0; lead < 4; ++lead) {
      std::string text(lead, 'x');
      while (text.size() < 1000) text += "\U0001F600";
      const std::string got(session->CallBlocking(kSlip, session->Copy(text)).status().message());
      EXPECT_TRUE(got.size() > 400 && got.size() <= 900 && text.starts_with(got)) << got;
      EXPECT_EQ((got.size() - lead) % 4, 0);
    }
  }
}

}  // namespace
}  // namespace flit::testing
