// Streams when memory, slots or readers run short, on the simulated network.
#include <deque>

#include "flit/rpc/streams/inflow.h"
#include "tests/rpc/streams/sim_streams.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

TEST_F(Streams, AHandlerThatFinishesEarlyStopsAWriterThatDoesNotRead) {
  for (const Duration delay : {0ms, 1ms}) {
    const ClientStream stream = session_.OpenStream(kKeepStream);
    uint64_t written = 0;
    const Task<> writer = WriteMany(stream, stream.Allocate(1000).Share(), UINT64_MAX, written);
    SIM_AWAIT(kept_.size() == 1);
    network_.RunFor(delay);
    ASSERT_TRUE(kept_[0].TryWrite(server_->Allocate(20'000)));
    kept_[0].Finish();
    kept_.clear();
    SIM_AWAIT(writer.done());
    EXPECT_EQ(stream.ReadBlocking().value().size(), 20'000);
    EXPECT_EQ(stream.EndBlocking(), absl::OkStatus());
  }
}

TEST_F(Streams, AMessageThatTheServerHasNoMemoryForEndsOnlyItsOwnStream) {
  Reboot({.limits = {.pool_bytes = 4 << 20}});
  const auto open_with = [&](size_t size) {
    return session_.OpenStream(kEchoStream, {.request = client_->Allocate(size)});
  };
  const ClientStream first = open_with(5 << 20), second = open_with(5 << 20);
  network_.RunFor(10ms);
  const ClientStream modest = open_with(10'000);
  second.Cancel();
  EXPECT_THAT(first.EndBlocking(),
              MayHaveRunWith(StatusCode::kResourceExhausted, "no buffer memory"));
  EXPECT_EQ(modest.EndBlocking(), absl::OkStatus());
  network_.RunFor(10s);
  const uint64_t packets = network_.stats().packets_sent;
  network_.RunFor(1min);
  EXPECT_EQ(network_.stats().packets_sent, packets);
}

TEST_F(Streams, LongCallsThatFillTheWindowOrTheServerDoNotStopAStream) {
  for (const Limits& limits : {Limits{.window = 2}, Limits{}, Limits{.max_active_handlers = 100}}) {
    Reboot({.limits = limits});
    const ClientStream stream = OpenKept();
    const Watched client(stream), server(kept_.back());
    for (int i = 0; i < 1100; ++i) session_.Call(kHold, {}, {.timeout = kForever}, {});
    network_.RunFor(10ms);
    for (const size_t size : {1, 100'000, 1, 1, 1, 1, 1}) {
      ASSERT_TRUE(stream.TryWrite(client_->Allocate(size)) &&
                  kept_.back().TryWrite(server_->Allocate(size)));
      network_.RunFor(1ms);
    }
    EXPECT_EQ(client.messages().size(), 7);
    EXPECT_EQ(server.messages().size(), 7);
    stream.Cancel();
    SIM_AWAIT(server.ended());
    SIM_AWAIT(held_.size() == std::min(limits.window, limits.max_active_handlers));
    server_.reset();
    held_.clear();
  }
}

TEST_F(Streams, ABusyStreamTakesNothingOfTheLimitsOnHandlers) {
  for (const Limits& limits :
       {Limits{.max_active_handlers = 1}, Limits{.max_active_handlers_per_session = 1}}) {
    Reboot({.limits = limits});
    const ClientStream stream = OpenKept();
    const Watched reader(kept_.back());
    uint64_t written = 0;
    const Task<> writer = WriteMany(stream, client_->Allocate(100'000).Share(), 200, written);
    while (!writer.done()) ASSERT_EQ(session_.CallBlocking(kEcho, {}).status(), absl::OkStatus());
    EXPECT_EQ(written, 200);
  }
}

TEST_F(Streams, FinishedStreamsThatAreNotReadCountTowardsTheLimitsUntilTheyAreCancelled) {
  const auto open_until_refused = [&](uint32_t max_active, const Limits& limits,
                                      const char* named) {
    Boot({.limits = limits});
    kept_.clear();
    std::vector<MethodDefinition> methods;
    methods.push_back(
        {.id = 40, .max_active = max_active, .stream_handler = [this](ServerStream stream) {
           EXPECT_TRUE(stream.TryWrite(stream.Allocate(1 << 20)));
           stream.Finish();
           kept_.push_back(std::move(stream));
         }});
    ASSERT_EQ(server_->Register(std::move(methods)), absl::OkStatus());
    std::vector<ClientStream> streams;
    for (int i = 0; i < 4; ++i) {
      streams.push_back(session_.OpenStream(40));
      network_.RunFor(1ms);
    }
    EXPECT_THAT(streams[3].status(), DidNotRun(StatusCode::kResourceExhausted, named));
    EXPECT_EQ(server_->stats().stream_queued_bytes, 3 << 20);
    kept_.at(0).Cancel();
    EXPECT_TRUE(absl::IsCancelled(streams[0].EndBlocking()));
    EXPECT_TRUE(session_.OpenStream(40).ReadBlocking());
  };
  open_until_refused(3, {}, "max_active");
  open_until_refused(0, {.retained_bytes = 3 << 20}, "retained_bytes");
  open_until_refused(0, {.retained_bytes_per_session = 3 << 20}, "retained_bytes_per_session");
}

TEST_F(Streams, ReadersThatHaveStalledLeaveAWindowForAnother) {
  const SharedBuf message = server_->Allocate(64 << 10).Share();
  std::deque<ClientStream> streams;
  std::deque<uint64_t> written;
  std::vector<Task<>> writers;
  const auto read_and_stall = [&](int messages) {
    streams.push_back(OpenKept());
    writers.push_back(WriteMany(kept_.back(), message, UINT64_MAX, written.emplace_back()));
    const Instant start = network_.Now();
    for (int i = 0; i < messages; ++i) EXPECT_TRUE(streams.back().ReadBlocking());
    const Duration time = network_.Now() - start;
    network_.RunFor(10ms);
    return time;
  };
  Reboot({}, {.limits = {.stream_bytes = 64 << 20}});
  const Duration alone = read_and_stall(200);
  for (int i = 0; i < 40; ++i) read_and_stall(50);
  EXPECT_GT(client_->stats().stream_bytes, 16 << 20);
  EXPECT_LT(read_and_stall(200), alone * 1.2);
}

TEST(Inflow, LetsAMessagePassThatItsGrownWindowStillCannotHold) {
  constexpr uint32_t kCost = 1 << 20;
  internal::Inflow inflow;
  inflow.OnWants(0, kCost);
  EXPECT_EQ(inflow.Grant(/*reader_waits=*/false, 2 * kCost), std::nullopt);
  EXPECT_EQ(inflow.Grant(/*reader_waits=*/true, 2 * kCost), kCost);
  EXPECT_GT(inflow.held_bytes(), 0);
}

TEST_F(Streams, ChainedReadsDoNotRecurseOnceTheEndpointIsGone) {
  const ClientStream stream = OpenKept();
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(kept_[0].TryWrite(""));
  network_.RunFor(1ms);
  client_.reset();
  int reads = 0, depth = 0;
  const std::function<void()> read = [&] {
    stream.Read([&](const std::optional<SharedBuf>& message) {
      EXPECT_EQ(++depth, 1);
      if (message) ++reads, read();
      --depth;
    });
  };
  read();
  EXPECT_EQ(reads, 100);
}

TEST_F(Streams, InterceptorsSeeAnOpenThatTheClientsOwnLimitRefuses) {
  std::vector<StatusCode> outcomes;
  const Interceptor note = [&](CallInfo& call) {
    call.OnEnd([&](CallInfo&, const absl::Status& outcome, Duration) {
      outcomes.push_back(outcome.code());
    });
    return absl::OkStatus();
  };
  Reboot({}, {.limits = {.max_streams = 1}, .interceptors = {.client = {note}}});
  const ClientStream first = OpenKept(), second = OpenKept();
  client_.reset();
  EXPECT_THAT(outcomes,
              ::testing::ElementsAre(StatusCode::kResourceExhausted, StatusCode::kCancelled));
}

}  // namespace
}  // namespace flit::testing
