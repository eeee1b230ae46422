// The rules of streams, each as a story on the simulated network.
#include <deque>
#include <stdexcept>

#include "absl/strings/cord.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "tests/rpc/streams/sim_streams.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;
using ::testing::ElementsAre;

TEST_F(Streams, AShortServerStreamTakesOneRoundTripAndOnePacketEachWay) {
  server_->HandleStream(40, [](ServerStream stream) -> Task<> {
    const std::optional<SharedBuf> request = co_await stream.ReadAsync();
    for (int i = 0; i < 3; ++i) co_await stream.WriteAsync(*request);
    stream.Finish();
  });
  const uint64_t before = network_.stats().packets_sent;
  const ClientStream stream = session_.OpenStream(40, {.request = client_->Copy("hi")});
  const Watched watched(stream);
  SIM_AWAIT(watched.ended());
  EXPECT_EQ(watched.status(), absl::OkStatus());
  EXPECT_THAT(watched.texts(), ElementsAre("hi", "hi", "hi"));
  EXPECT_EQ(network_.stats().packets_sent - before, 2);
}

TEST_F(Streams, HalfCloseLeavesTheServerWriting) {
  const ClientStream stream = OpenKept();
  const Watched client(stream), server(kept_[0]);
  ASSERT_TRUE(stream.TryWrite("last"));
  stream.CloseWrites();
  EXPECT_FALSE(stream.TryWrite("too late"));
  SIM_AWAIT(server.has_read_all());
  EXPECT_THAT(server.texts(), ElementsAre("last"));
  EXPECT_FALSE(kept_[0].ended());
  ASSERT_TRUE(kept_[0].TryWrite("still here"));
  kept_[0].Finish();
  SIM_AWAIT(client.ended() && server.ended());
  EXPECT_THAT(client.texts(), ElementsAre("still here"));
  EXPECT_EQ(client.status(), absl::OkStatus());
}

TEST_F(Streams, AMessageToAnIdleStreamArrivesWithinARoundTripEitherWay) {
  const ClientStream stream = OpenKept();
  const Watched client(stream), server(kept_[0]);
  const Duration round_trip = RoundTrip();
  for (size_t count = 1; count <= 3; ++count) {
    network_.RunFor(2s);
    ASSERT_TRUE(kept_[0].TryWrite("down"));
    EXPECT_LT(TimeUntil([&] { return client.messages().size() == count; }), round_trip);
    network_.RunFor(2s);
    ASSERT_TRUE(stream.TryWrite("up"));
    EXPECT_LT(TimeUntil([&] { return server.messages().size() == count; }), round_trip);
  }
}

TEST_F(Streams, IdleStreamsLastForDaysAndSendNothingOfTheirOwn) {
  const auto packets_in = [&](Duration time) {
    network_.RunFor(10s);
    const uint64_t before = network_.stats().packets_sent;
    network_.RunFor(time);
    return network_.stats().packets_sent - before;
  };
  std::vector<ClientStream> streams;
  streams.push_back(OpenKept());
  // The session's ping, and its answer, every five seconds.
  EXPECT_EQ(packets_in(48h), 2 * (48h / 5s));
  while (streams.size() < 5000) streams.push_back(session_.OpenStream(kKeepStream));
  EXPECT_EQ(packets_in(1min), 2 * (1min / 5s));
  ASSERT_EQ(kept_.size(), streams.size());
  const Watched first(streams[0]);
  ASSERT_TRUE(kept_[0].TryWrite("awake"));
  SIM_AWAIT(first.messages().size() == 1);

  streams.clear();
  EXPECT_EQ(packets_in(1min), 0);
  EXPECT_EQ(server_->stats().server_streams, 0);
}

TEST_F(Streams, TheFirstMessageToAnIdleStreamLeavesAtOnceAndTheRestTogether) {
  const ClientStream stream = OpenKept();
  const Watched client(stream);
  const uint64_t before = server_->stats().packets_sent;
  for (const char* const text : {"", "two", "three"}) {
    ASSERT_TRUE(kept_[0].TryWrite(text));
    EXPECT_EQ(server_->stats().packets_sent, before + 1);
  }
  server_->Poll();
  EXPECT_EQ(server_->stats().packets_sent, before + 2);
  SIM_AWAIT(client.messages().size() == 3);
  EXPECT_THAT(client.texts(), ElementsAre("", "two", "three"));
}

TEST_F(Streams, ALostPushIsMadeUpFor) {
  const ClientStream stream = OpenKept();
  const Watched client(stream);
  Lose(wire::FrameType::kStreamPush, 3);
  ASSERT_TRUE(kept_[0].TryWrite("one"));
  network_.RunFor(100us);
  kept_[0].Finish();
  EXPECT_LT(TimeUntil([&] { return client.ended(); }), 20ms);
  EXPECT_THAT(client.texts(), ElementsAre("one"));
  SIM_AWAIT(server_->IsDrained());
}

TEST_F(Streams, AReaderThatDoesNotReadHoldsBackOnlyItsOwnWriter) {
  for (const size_t size : {32, 5000, 1 << 20}) {
    for (const bool server_writes : {true, false}) {
      SCOPED_TRACE(std::to_string(size) + (server_writes ? " down" : " up"));
      const ClientStream stream = OpenKept();
      const Stream& from = server_writes ? static_cast<const Stream&>(kept_.back()) : stream;
      const Stream& to = server_writes ? static_cast<const Stream&>(stream) : kept_.back();
      const uint64_t total = (4 << 20) / size;
      uint64_t written = 0;
      const Task<> writer = WriteMany(from, from.Allocate(size).Share(), total, written);
      network_.RunFor(1s);
      // The reader's first window and the writer's queue, which may end in a message of any size.
      EXPECT_LE(written * size, (32 << 10) + size);

      const Duration round_trip = RoundTrip();
      const ClientStream other = session_.OpenStream(kEchoStream, {.request = client_->Copy("x")});
      const Watched echoed(other);
      EXPECT_LT(TimeUntil([&] { return echoed.ended(); }), 2 * round_trip);

      const Watched reader(to);
      SIM_AWAIT(reader.messages().size() == total);
    }
  }
}

TEST_F(Streams, FastStreamsShareTheBudgetAndGiveItBackWhenIdle) {
  constexpr size_t kBudget = 1 << 20;
  Reboot({}, {.limits = {.stream_bytes = kBudget}});
  std::deque<ClientStream> streams;
  std::deque<Watched> readers;
  std::deque<uint64_t> written;
  std::vector<Task<>> writers;
  for (int i = 0; i < 8; ++i) readers.emplace_back(streams.emplace_back(OpenKept()));
  for (const ServerStream& stream : kept_)
    writers.push_back(
        WriteMany(stream, stream.Allocate(4000).Share(), 1000, written.emplace_back()));
  uint64_t most = 0;
  SIM_AWAIT((most = std::max(most, client_->stats().stream_bytes),
             client_->stats().stream_messages_read == 8000));
  EXPECT_GT(most, kBudget / 16);
  EXPECT_LE(most, kBudget);
  network_.RunFor(2s);
  EXPECT_EQ(client_->stats().stream_bytes, 0);
}

TEST_F(Streams, LargeMessagesDelayNeitherSmallOnesNorCalls) {
  const ClientStream bulky = OpenKept();
  const Watched sink(kept_[0]);
  const ClientStream chatty = session_.OpenStream(kEchoStream);
  const Watched echoes(chatty);
  uint64_t written = 0;
  const Task<> writer = WriteMany(bulky, client_->Allocate(4 << 20).Share(), 10, written);
  SIM_AWAIT(sink.messages().size() == 2);
  ASSERT_TRUE(chatty.TryWrite("quick"));
  // One large message takes 1.3 ms.
  EXPECT_LT(TimeUntil([&] { return echoes.messages().size() == 1; }), 200us);
  EXPECT_LT(sink.messages().size(), 10);
}

TEST_F(Streams, EitherEndCanCancel) {
  ClientStream first = OpenKept();
  const ClientStream second = OpenKept();
  const Watched first_client(first), first_server(kept_[0]), second_client(second);
  first = {};
  kept_[1].Cancel();
  SIM_AWAIT(first_server.ended() && second_client.ended());
  EXPECT_THAT(first_client.status(), MayHaveRunWith(StatusCode::kCancelled, "destroyed"));
  EXPECT_THAT(first_server.status(), MayHaveRunWith(StatusCode::kCancelled, "the client gave up"));
  EXPECT_THAT(second_client.status(), MayHaveRunWith(StatusCode::kCancelled, "the server gave up"));

  const ClientStream unsent = session_.OpenStream(kKeepStream);
  unsent.Cancel();
  EXPECT_THAT(unsent.EndBlocking(), DidNotRun(StatusCode::kCancelled, ""));
  network_.RunFor(1ms);
  EXPECT_EQ(kept_.size(), 2);
}

TEST_F(Streams, ACancelThatCrossesTheOpensReplyStillReachesTheHandler) {
  const ClientStream stream = session_.OpenStream(kKeepStream);
  SIM_AWAIT(kept_.size() == 1);
  stream.Cancel();
  EXPECT_LT(TimeUntil([&] { return kept_[0].ended(); }), 1ms);
}

TEST_F(Streams, ADeadlineEndsBothEndsEvenIfTheyAreCutOff) {
  const ClientStream stream = OpenKept({.timeout = 50ms});
  const Watched client(stream), server(kept_[0]);
  network_.Block(client_host_, server_host_);
  network_.Block(server_host_, client_host_);
  EXPECT_NEAR(TimeUntil([&] { return client.ended() && server.ended(); }) / 1ms, 49, 1);
  EXPECT_TRUE(absl::IsDeadlineExceeded(client.status()));
  EXPECT_TRUE(absl::IsDeadlineExceeded(server.status()));
}

TEST_F(Streams, EachEndOfAnIdleStreamLearnsThatItsPeerHasDied) {
  const ClientStream stream = OpenKept();
  const Watched client(stream), server(kept_[0]);
  network_.Block(client_host_, server_host_);
  EXPECT_LT(TimeUntil([&] { return client.ended(); }), 11s);
  EXPECT_THAT(client.status(), MayHaveRunWith(StatusCode::kUnavailable, "server:1"));
  EXPECT_LT(TimeUntil([&] { return server.ended(); }), 80s);
  EXPECT_TRUE(absl::IsUnavailable(server.status()));
}

TEST_F(Streams, ARestartEndsTheStreamAndTheSessionOpensNewOnes) {
  const ClientStream stream = OpenKept();
  const Watched client(stream);
  server_host_.Crash();
  StartServer();
  ServeStreams();
  ASSERT_TRUE(stream.TryWrite("lost"));
  SIM_AWAIT(client.ended());
  EXPECT_THAT(client.status(), MayHaveRunWith(StatusCode::kUnavailable, "no longer has"));
  const ClientStream next = session_.OpenStream(kEchoStream, {.request = client_->Copy("again")});
  EXPECT_EQ(next.ReadBlocking().value_or(SharedBuf()).text(), "again");
}

TEST_F(Streams, AStreamOutlastsAChangeOfKeysButNotTheRemovalOfItsSessions) {
  const Keyring keys = KeysNumbered({1});
  Reboot({.keys = keys}, {.keys = keys});
  const ClientStream stream = OpenKept();
  const Watched client(stream);
  AddKey(keys, 2);
  client_->Poll();
  SIM_AWAIT(session_.stats().key == "k2");
  network_.RunFor(1ms);
  ASSERT_EQ(keys.Remove("k1"), absl::OkStatus());
  network_.RunFor(3min);
  ASSERT_TRUE(kept_[0].TryWrite("new key"));
  SIM_AWAIT(client.messages().size() == 1);
  const ClientStream later = OpenKept();
  EXPECT_EQ(kept_.at(1).peer().key, "k2");
  ASSERT_EQ(keys.Remove("k2"), absl::OkStatus());
  SIM_AWAIT(client.ended() && kept_[0].ended());
}

TEST_F(Streams, ShutdownRefusesNewStreamsAndWaitsForThoseThatAreOpen) {
  const ClientStream stream = session_.OpenStream(kEchoStream);
  network_.RunFor(1ms);
  server_->BeginShutdown();
  EXPECT_THAT(session_.OpenStream(kEchoStream).EndBlocking(),
              DidNotRun(StatusCode::kUnavailable, "shutting down"));
  ASSERT_TRUE(stream.WriteBlocking(Pattern(*client_, 100'000, 1)));
  EXPECT_TRUE(HasPattern(stream.ReadBlocking().value(), 1));
  network_.RunFor(2s);
  EXPECT_FALSE(server_->IsDrained());
  stream.CloseWrites();
  EXPECT_EQ(stream.EndBlocking(), absl::OkStatus());
  SIM_AWAIT(server_->IsDrained());
}

TEST_F(Streams, AStreamOutlastsAChangeOfKeysDuringAShutdown) {
  const Keyring keys = KeysNumbered({1});
  Reboot({.keys = keys}, {.keys = keys});
  const ClientStream stream = session_.OpenStream(kEchoStream);
  network_.RunFor(1ms);
  server_->BeginShutdown();
  AddKey(keys, 2);
  client_->Poll();
  SIM_AWAIT(session_.stats().key == "k2");
  EXPECT_TRUE(stream.WriteBlocking("x") && stream.ReadBlocking()) << stream.status();
}

TEST_F(Streams, DestroyingAStreamWithUnreadMessagesIsNotReportedAsOk) {
  server_->HandleStream(40, [](const ServerStream& stream) {
    EXPECT_TRUE(stream.TryWrite("one") && stream.TryWrite("two"));
    stream.Finish();
  });
  ClientStream stream = session_.OpenStream(40);
  const Watched watched(stream, /*reads=*/false);
  stream.ReadAll([&](const std::optional<SharedBuf>&) { stream = {}; });
  SIM_AWAIT(watched.ended());
  EXPECT_TRUE(absl::IsCancelled(watched.status()));
}

TEST_F(Streams, AnOpenThatIsCancelledWhileItWaitsForItsServerDidNotRun) {
  Session nowhere = client_->Connect("server:9");
  const ClientStream stream = nowhere.OpenStream(kKeepStream, {.wait_for_ready = true});
  network_.RunFor(1s);
  stream.Cancel();
  EXPECT_THAT(stream.EndBlocking(), DidNotRun(StatusCode::kCancelled, ""));
}

TEST_F(Streams, AnAbortThatOvertakesTheOpensReplyKeepsItsCode) {
  Lose(wire::FrameType::kReply);
  const ClientStream stream = session_.OpenStream(kKeepStream);
  SIM_AWAIT(kept_.size() == 1);
  kept_[0].Abort(absl::PermissionDeniedError("no"));
  EXPECT_THAT(stream.EndBlocking(), MayHaveRunWith(StatusCode::kPermissionDenied, ""));
}

TEST_F(Streams, AnOpenPastALimitIsRefusedAndNamesIt) {
  const auto second_stream = [&] {
    const ClientStream first = OpenKept();
    return session_.OpenStream(kKeepStream).EndBlocking();
  };
  Reboot({.limits = {.max_streams = 1}});
  EXPECT_THAT(second_stream(),
              DidNotRun(StatusCode::kResourceExhausted, "server is at its max_streams"));
  Reboot({.limits = {.max_streams_per_session = 1}});
  EXPECT_THAT(second_stream(),
              DidNotRun(StatusCode::kResourceExhausted, "max_streams_per_session"));
  Reboot({}, {.limits = {.max_streams = 1}});
  EXPECT_THAT(second_stream(),
              DidNotRun(StatusCode::kResourceExhausted, "this endpoint is at its max_streams"));
  Reboot({.limits = {.max_message_bytes = 1000}});
  EXPECT_THAT(second_stream(), DidNotRun(StatusCode::kFailedPrecondition, "max_message_bytes"));

  Boot();
  std::vector<MethodDefinition> methods;
  methods.push_back(
      {.id = kKeepStream, .max_active = 1, .stream_handler = AsStreamHandler(EchoEach)});
  ASSERT_EQ(server_->Register(std::move(methods)), absl::OkStatus());
  EXPECT_THAT(second_stream(), DidNotRun(StatusCode::kResourceExhausted, "max_active"));
  network_.RunFor(1ms);
  EXPECT_EQ(session_.OpenStream(kKeepStream, {.request = Message()}).EndBlocking(),
            absl::OkStatus());
}

TEST_F(Streams, ACallAndAStreamAreNotTakenForEachOther) {
  EXPECT_THAT(session_.OpenStream(kEcho).EndBlocking(),
              DidNotRun(StatusCode::kUnimplemented, "takes calls"));
  EXPECT_THAT(session_.CallBlocking(kKeepStream, {}).status(),
              DidNotRun(StatusCode::kUnimplemented, "takes streams"));
  EXPECT_THAT(session_.OpenStream(99).EndBlocking(),
              DidNotRun(StatusCode::kUnimplemented, "no method 99"));
  EXPECT_THAT(session_.OpenStream(kHealthMethod).EndBlocking(),
              DidNotRun(StatusCode::kInvalidArgument, "reserved"));
}

TEST_F(Streams, AMessagePastTheLimitEndsTheStreamAndSaysSo) {
  constexpr size_t kLargest = 50'000 - 64;
  Reboot({.limits = {.max_message_bytes = 50'000}});
  const ClientStream echo =
      session_.OpenStream(kEchoStream, {.request = client_->Allocate(kLargest)});
  EXPECT_EQ(echo.ReadBlocking().value().size(), kLargest);
  const ClientStream up =
      session_.OpenStream(kEchoStream, {.request = client_->Allocate(kLargest + 1)});
  EXPECT_THAT(up.EndBlocking(),
              MayHaveRunWith(StatusCode::kInvalidArgument, "max_message_bytes of 50000"));

  const ClientStream down = OpenKept();
  const Watched client(down);
  EXPECT_TRUE(kept_[0].TryWrite("fits"));
  EXPECT_FALSE(kept_[0].TryWrite(server_->Allocate(kLargest + 1)));
  SIM_AWAIT(client.ended());
  EXPECT_THAT(client.texts(), ElementsAre("fits"));
  EXPECT_THAT(client.status(), MayHaveRunWith(StatusCode::kResourceExhausted, "max_message_bytes"));
}

TEST_F(Streams, AHandlerThatDropsRefusesOrThrowsIsReported) {
  server_->HandleStream(40, [](ServerStream stream) { EXPECT_TRUE(stream.TryWrite("before")); });
  server_->HandleStream(41, [](ServerStream) { throw std::runtime_error("oops"); });
  server_->HandleStream(42, [](ServerStream stream) {
    stream.AddReplyMetadata("retry-after", "1");
    stream.Refuse(absl::UnavailableError("busy"));
  });
  const ClientStream dropped = session_.OpenStream(40);
  EXPECT_THAT(dropped.EndBlocking(), MayHaveRunWith(StatusCode::kInternal, "without finishing"));
  EXPECT_EQ(dropped.ReadBlocking().value().text(), "before");
  EXPECT_THAT(session_.OpenStream(41).EndBlocking(),
              MayHaveRunWith(StatusCode::kInternal, "exception"));
  const ClientStream refused = session_.OpenStream(42);
  EXPECT_THAT(refused.EndBlocking(), DidNotRun(StatusCode::kUnavailable, "busy"));
  EXPECT_EQ(refused.reply_metadata().Get("retry-after"), "1");
  EXPECT_EQ(server_->stats().calls_refused, 1);

  const ClientStream late = OpenKept(), too_late = OpenKept();
  kept_[0].Refuse(absl::UnavailableError("busy"));
  EXPECT_TRUE(kept_[1].TryWrite(""));
  kept_[1].Refuse(absl::UnavailableError("busy"));
  EXPECT_THAT(late.EndBlocking(), DidNotRun(StatusCode::kUnavailable, "busy"));
  EXPECT_THAT(too_late.EndBlocking(), MayHaveRunWith(StatusCode::kUnavailable, "busy"));
}

TEST_F(Streams, MetadataGoesWithTheOpenTheFirstMessageAndTheEnd) {
  const Metadata sent = {{"tenant", "blue"}};
  const ClientStream stream = OpenKept({.metadata = sent});
  EXPECT_EQ(kept_[0].metadata(), sent);
  const std::string most(kMaxMetadataBytes - 15, 'h');
  kept_[0].AddReplyMetadata("head", most);
  ASSERT_TRUE(kept_[0].TryWrite("x"));
  kept_[0].AddReplyMetadata("end", "");
  ASSERT_TRUE(stream.ReadBlocking());
  EXPECT_EQ(stream.reply_metadata(), Metadata({{"head", most}}));
  absl::Status rich = absl::NotFoundError("gone");
  rich.SetPayload("type/detail", absl::Cord(absl::string_view(std::string(10'000, 'd'))));
  kept_[0].Finish(rich);
  EXPECT_EQ(stream.EndBlocking(), rich);
  EXPECT_EQ(stream.reply_metadata(), Metadata({{"head", most}, {"end", ""}}));

  const ClientStream excessive = OpenKept();
  kept_[1].AddReplyMetadata("head", most + most);
  EXPECT_FALSE(kept_[1].TryWrite("x"));
  EXPECT_THAT(excessive.EndBlocking(),
              MayHaveRunWith(StatusCode::kInternal, "past the limit of 16384"));
}

TEST_F(Streams, BlockingInsideAPollEndsTheStreamRatherThanHang) {
  server_->HandleStream(40, [](ServerStream stream) { EXPECT_FALSE(stream.ReadBlocking()); });
  EXPECT_TRUE(absl::IsFailedPrecondition(session_.OpenStream(40).EndBlocking()));
}

TEST_F(Streams, BothEndsOutliveTheirEndpoints) {
  const ClientStream stream = OpenKept();
  ASSERT_TRUE(kept_[0].TryWrite("unread"));
  network_.RunFor(1ms);
  const Watched client(stream, /*reads=*/false), server(kept_[0]);
  client_.reset();
  server_.reset();
  EXPECT_THAT(client.status(), MayHaveRunWith(StatusCode::kCancelled, "endpoint was destroyed"));
  EXPECT_TRUE(server.ended());
  EXPECT_THAT(session_.OpenStream(kEchoStream).EndBlocking(),
              DidNotRun(StatusCode::kCancelled, "destroyed"));
  session_ = {};
  EXPECT_FALSE(kept_[0].WriteBlocking("nowhere"));
  client.StartReading(stream);
  EXPECT_THAT(client.texts(), ElementsAre("unread"));
  EXPECT_TRUE(client.has_read_all());
  EXPECT_TRUE(stream.EndAsync().done());
}

}  // namespace
}  // namespace flit::testing
