#include "flit/tests/rpc/conformance.h"

#include <algorithm>
#include <vector>

#include "flit/tests/rpc/support.h"

namespace flit::testing {

void Conformance::Restart(const Tune& server, const Tune& client) {
  session_ = {};
  client_.reset();
  StartServer(server);
  EndpointOptions options = rig_->ClientOptions();
  options.default_timeout = options.peer_timeout = std::chrono::seconds(50);
  if (client) client(options);
  client_ = Must(Endpoint::Create(options));
  session_ = client_->Connect(server_->address());
}

void Conformance::StartServer(const Tune& tune) {
  server_.reset();
  EndpointOptions options = rig_->ServerOptions();
  options.peer_timeout = std::chrono::seconds(50);
  if (tune) tune(options);
  server_ = Must(Endpoint::Create(options));
  server_->Handle(kEcho, Echo);
}

bool Conformance::RunUntil(const std::function<bool()>& condition) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    const bool client_worked = client_ && client_->Poll();
    const bool server_worked = server_ && server_->Poll();
    if (!client_worked && !server_worked) rig_->Idle();
  }
  return true;
}

namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

constexpr MethodId kOther = 2;

#define AWAIT(condition) ASSERT_TRUE(RunUntil([&] { return condition; }))

TEST_P(Conformance, EchoesEverySizeUpToTheLimit) {
  std::vector<size_t> sizes = {0, 1, 31, 32, 4096, 100'000, (size_t{64} << 20)};
  // Both sides of every boundary: packet sizes, the allowance and the eager part of a request.
  for (const size_t edge : {512, 1148, 1420, 8192, 8920, 65'455, 65'536}) {
    for (const size_t size : {edge - 8, edge - 1, edge, edge + 1, edge + 8}) sizes.push_back(size);
  }
  for (const size_t size : sizes) {
    const Outcome call = Start(session_, kEcho, Pattern(*client_, size, size));
    AWAIT(call.done());
    ASSERT_TRUE(call.status().ok()) << size << ": " << call.status();
    EXPECT_EQ(call.reply().size(), size);
    EXPECT_TRUE(HasPattern(call.reply(), size)) << size;
  }
  EXPECT_EQ(server_->stats().handler_runs, sizes.size());
}

TEST_P(Conformance, RunsEachCallOnceUnderLoss) {
  Restart({}, [](EndpointOptions& options) { options.inject_loss = 0.05; });
  std::vector<int> runs(3000);
  server_->Handle(kOther, [&](Request request) {
    ++runs[std::stoi(std::string(request.text().substr(0, 8)))];
    Echo(std::move(request));
  });
  std::vector<Outcome> calls;
  for (size_t i = 0; i < runs.size(); ++i) {
    std::string label = std::to_string(i);
    label.resize(8, ' ');
    calls.push_back(Start(
        session_, kOther,
        {client_->Copy(label), Pattern(*client_, i % 50 == 0 ? 300'000 : i % 2000, i).Share()}));
  }
  AWAIT(AllDone(calls));
  for (size_t i = 0; i < runs.size(); ++i) {
    ASSERT_TRUE(calls[i].status().ok()) << calls[i].status();
    EXPECT_TRUE(HasPattern(std::span(calls[i].reply()).subspan(8), i)) << i;
  }
  EXPECT_THAT(runs, ::testing::Each(1));
  EXPECT_GT(session_.stats().retransmits, 0);
}

TEST_P(Conformance, SmallCallsSharePackets) {
  const Outcome warm_up = Start(session_, kEcho, {});
  AWAIT(warm_up.done());
  const uint64_t before = client_->stats().packets_sent;
  std::vector<Outcome> calls;
  for (int i = 0; i < 64; ++i) calls.push_back(Start(session_, kEcho, Pattern(*client_, 32, i)));
  client_->Poll();
  EXPECT_EQ(session_.stats().backlog, 0);
  EXPECT_LE(client_->stats().packets_sent - before, 8);
  AWAIT(AllDone(calls));
}

TEST_P(Conformance, HeldRequestsKeepTheirBodiesAndNeverStarveTheRing) {
  constexpr size_t kCalls = 6000;
  const Tune wide = [](EndpointOptions& options) { options.limits.window = 8192; };
  Restart(wide, wide);
  std::vector<std::pair<Request, const std::byte*>> held;
  server_->Handle(kOther, [&](Request request) {
    const std::byte* body = request.body().data();
    held.emplace_back(std::move(request), body);
  });
  // One at a time, so that each would pin a receive buffer of its own.
  std::vector<Outcome> calls;
  for (size_t i = 0; i < kCalls; ++i) {
    calls.push_back(Start(session_, kOther, Pattern(*client_, 100, i)));
    AWAIT(held.size() == i + 1);
  }
  const Outcome meanwhile = Start(session_, kEcho, client_->Copy("still serving"));
  AWAIT(meanwhile.done());
  EXPECT_EQ(meanwhile.text(), "still serving");

  for (size_t i = kCalls; i-- > 0;) {
    ASSERT_EQ(held[i].first.body().data(), held[i].second);
    ASSERT_TRUE(HasPattern(held[i].first.body(), i));
    Echo(std::move(held[i].first));
  }
  AWAIT(AllDone(calls));
  for (size_t i = 0; i < kCalls; ++i) EXPECT_TRUE(HasPattern(calls[i].reply(), i));
}

TEST_P(Conformance, SmallRequestIsHandledInPlace) {
  server_->Handle(kOther, [](Request request) { std::move(request).Reply(); });
  const Outcome call = Start(session_, kOther, Pattern(*client_, 500, 1));
  AWAIT(call.done());
  EXPECT_TRUE(call.status().ok());
  EXPECT_EQ(server_->stats().rx_bytes_copied, 0);
}

TEST_P(Conformance, NestedCallGoesThroughTheServersOwnSession) {
  Session to_self = server_->Connect(server_->address());
  server_->Handle(kOther, [&](Request request) {
    SharedBuf body = request.ShareBody();
    const Instant deadline = request.deadline();
    to_self.Call(kEcho, {server_->Copy("via "), std::move(body)}, {.deadline = deadline},
                 [request = std::move(request)](absl::StatusOr<MsgBuf> reply) mutable {
                   if (!reply.ok()) return std::move(request).Fail(reply.status());
                   std::move(request).Reply(*std::move(reply));
                 });
  });
  const Outcome call = Start(session_, kOther, client_->Copy("proxy"));
  AWAIT(call.done());
  EXPECT_EQ(call.text(), "via proxy");
}

TEST_P(Conformance, FailuresNameTheirCauseAndSayWhetherTheHandlerRan) {
  Restart([](EndpointOptions& options) { options.limits.max_message_bytes = 10'000; });
  server_->Handle(10, [](Request r) { std::move(r).Fail(absl::NotFoundError("no such key")); });
  server_->Handle(11, [](Request) {});
  server_->Handle(12, [&](Request r) { std::move(r).Reply(server_->Allocate(10'001)); });
  const std::vector<Outcome> calls = {
      Start(session_, 10, {}),
      Start(session_, 11, {}),
      Start(session_, 12, {}),
      Start(session_, 13, {}),
      Start(session_, 13, Pattern(*client_, 9000, 0)),
      Start(session_, kEcho, client_->Allocate(10'001)),
      Start(session_, kEcho, client_->Allocate((size_t{64} << 20) + 1)),
      Start(session_, kFirstReservedMethod, {}),
      Start(session_, kEcho, client_->Copy("fine")),
  };
  EXPECT_TRUE(std::ranges::none_of(calls, &Outcome::done)) << "callbacks run only in a poll";
  AWAIT(AllDone(calls));
  EXPECT_THAT(calls[0].status(), MayHaveRunWith(StatusCode::kNotFound, "no such key"));
  EXPECT_THAT(calls[1].status(), MayHaveRunWith(StatusCode::kInternal, "dropped the request"));
  EXPECT_THAT(calls[2].status(), MayHaveRunWith(StatusCode::kResourceExhausted, "10001 bytes"));
  EXPECT_THAT(calls[3].status(), DidNotRun(StatusCode::kUnimplemented, "no method 13"));
  EXPECT_THAT(calls[4].status(), DidNotRun(StatusCode::kUnimplemented, "no method 13"));
  EXPECT_THAT(calls[5].status(), DidNotRun(StatusCode::kInvalidArgument, "server's max_message"));
  EXPECT_THAT(calls[6].status(), DidNotRun(StatusCode::kInvalidArgument, "max_message_bytes"));
  EXPECT_THAT(calls[7].status(), DidNotRun(StatusCode::kInvalidArgument, "reserved"));
  EXPECT_EQ(calls[8].text(), "fine");
}

TEST_P(Conformance, CancelReachesTheHandlerAndALateReplyIsDiscarded) {
  Request held;
  server_->Handle(kOther, [&](Request request) { held = std::move(request); });
  const Outcome call;
  const CallId id = session_.Call(kOther, {}, call.Callback());
  AWAIT(static_cast<bool>(held));
  EXPECT_FALSE(held.cancelled());
  EXPECT_TRUE(session_.Cancel(id));
  EXPECT_FALSE(session_.Cancel(id));
  AWAIT(call.done() && held.cancelled());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kCancelled, "cancelled"));

  const Outcome next = Start(session_, kEcho, client_->Copy("next"));
  std::move(held).Reply(server_->Copy("late"));
  AWAIT(next.done());
  EXPECT_EQ(next.text(), "next");
}

TEST_P(Conformance, SilentHandlerFailsTheCallAtItsDeadline) {
  std::vector<Request> held;
  server_->Handle(kOther, [&](Request request) { held.push_back(std::move(request)); });
  AWAIT(session_.state() == SessionState::kConnected);
  const Instant start = client_->Now();
  const Outcome call = Start(session_, kOther, {}, {.timeout = 30ms});
  AWAIT(call.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kDeadlineExceeded, server_->address()));
  EXPECT_GE(client_->Now() - start, 30ms);
}

TEST_P(Conformance, AbsentServerFailsEachCallByItsDeadline) {
  // The port stays ours, but nobody polls it.
  const std::optional<Endpoint> deaf = std::exchange(server_, std::nullopt);
  const std::vector<Outcome> calls = {
      Start(session_, kEcho, {}, {.timeout = 20ms}),
      Start(session_, kEcho, client_->Allocate(1 << 20), {.timeout = 40ms})};
  AWAIT(AllDone(calls));
  for (const Outcome& call : calls) {
    EXPECT_THAT(call.status(), DidNotRun(StatusCode::kDeadlineExceeded, "could not connect"));
  }
}

TEST_P(Conformance, BadAddressAndBusyPortAreNamed) {
  for (const char* address : {"", "no-port", "127.0.0.1:70000", "127.0.0.1:0"}) {
    Session session = client_->Connect(address);
    const Outcome call = Start(session, kEcho, {});
    AWAIT(call.done());
    EXPECT_THAT(call.status(), DidNotRun(StatusCode::kInvalidArgument, address));
    EXPECT_EQ(session.state(), SessionState::kClosed);
  }
  EndpointOptions options = rig_->ServerOptions();
  options.listen = server_->address();
  EXPECT_EQ(Endpoint::Create(options).status().code(), StatusCode::kAlreadyExists);
}

TEST_P(Conformance, SessionWorksAgainAfterTheServerRestarts) {
  server_->Handle(kOther, [held = Request()](Request r) mutable { held = std::move(r); });
  const Outcome interrupted = Start(session_, kOther, {});
  AWAIT(server_->stats().handler_runs == 1);
  StartServer([address = server_->address()](EndpointOptions& o) { o.listen = address; });
  AWAIT(interrupted.done());
  EXPECT_THAT(interrupted.status(), MayHaveRunWith(StatusCode::kUnavailable, "session"));

  const Outcome later = Start(session_, kEcho, client_->Copy("back"));
  AWAIT(later.done());
  EXPECT_EQ(later.text(), "back");
  EXPECT_EQ(session_.stats().reconnects, 1);
}

TEST_P(Conformance, SendsFromAndReceivesIntoApplicationMemory) {
  constexpr size_t kSize = 1 << 20;
  std::vector<std::byte> memory(2 * kSize);
  const std::span<std::byte> out = std::span(memory).first(kSize);
  const std::span<std::byte> in = std::span(memory).last(kSize);
  FillPattern(out, 7);
  const MemoryRegion region = Must(client_->RegisterMemory(memory));
  EXPECT_EQ(region.Wrap({memory.data() + 1, memory.size()}).status().code(),
            StatusCode::kOutOfRange);

  int released = 0;
  const Outcome call = Start(session_, kEcho, Must(region.Wrap(out, [&] { ++released; })),
                             {.reply_buffer = Must(region.Wrap(in, [&] { ++released; }))});
  AWAIT(call.done() && released == 1);
  EXPECT_EQ(call.reply().data(), in.data());
  EXPECT_TRUE(HasPattern(in, 7));
  EXPECT_EQ(client_->stats().rx_bytes_copied, kSize);
  call.reply() = {};
  AWAIT(released == 2);
}

TEST_P(Conformance, EverythingIsGivenBackWhenCallsEnd) {
  std::vector<Outcome> calls;
  for (int i = 0; i < 200; ++i)
    calls.push_back(Start(session_, kEcho, Pattern(*client_, i * 997, i)));
  AWAIT(AllDone(calls));
  calls.clear();
  AWAIT(server_->stats().buffers_in_use == 0 && client_->stats().buffers_in_use == 0);
  EXPECT_EQ(server_->stats().retained_bytes, 0);
  EXPECT_EQ(server_->stats().reassembly_bytes + client_->stats().reassembly_bytes, 0);
  session_ = {};
  AWAIT(server_->stats().server_sessions == 0 && client_->stats().client_sessions == 0);
}

TEST_P(Conformance, DestroyingASessionOrEndpointCompletesItsCalls) {
  std::vector<Request> held;
  server_->Handle(kOther, [&](Request request) { held.push_back(std::move(request)); });
  Session other = client_->Connect(server_->address());
  const Outcome first = Start(session_, kOther, {});
  const Outcome second = Start(other, kOther, client_->Copy("kept"));
  AWAIT(held.size() == 2);
  const Outcome unsent = Start(session_, kOther, {});
  session_ = {};
  AWAIT(first.done() && unsent.done());
  EXPECT_THAT(first.status(), MayHaveRunWith(StatusCode::kCancelled, "session was destroyed"));
  EXPECT_THAT(unsent.status(), DidNotRun(StatusCode::kCancelled, "session was destroyed"));

  MsgBuf survivor = client_->Copy("survivor");
  client_.reset();
  EXPECT_THAT(second.status(), MayHaveRunWith(StatusCode::kCancelled, "endpoint was destroyed"));
  EXPECT_EQ(other.state(), SessionState::kClosed);
  EXPECT_THAT(Start(other, kEcho, {}).status(), DidNotRun(StatusCode::kCancelled, "destroyed"));
  survivor.Resize(1 << 20);
  EXPECT_EQ(survivor.text().substr(0, 8), "survivor");

  server_.reset();
  Request& kept = held[held[0].body().empty() ? 1 : 0];
  EXPECT_EQ(kept.text(), "kept");
  EXPECT_TRUE(kept.cancelled());
  EXPECT_FALSE(kept.peer().address.empty());
  Echo(std::move(kept));
}

}  // namespace
}  // namespace flit::testing
