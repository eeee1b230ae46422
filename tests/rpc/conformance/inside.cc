// The part of the conformance suite that looks inside the server, and so polls it on this thread.
#include <vector>

#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

constexpr MethodId kOther = 2;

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

TEST_P(Conformance, ServerForgetsASessionThatItsClientDestroys) {
  AWAIT(session_.state() == SessionState::kConnected);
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
