// The part of the conformance suite that sees the server only through calls. Each test runs
// against one dispatch thread, and against several.
#include <algorithm>
#include <vector>

#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

constexpr std::array kThreadCounts = {1, 4};

std::vector<Session> ConnectToAll(Endpoint& client, const std::string& first, int shards) {
  std::vector<Session> sessions;
  for (int i = 0; i < shards; ++i) {
    sessions.push_back(client.Connect(WithPort(first, PortOf(first) + i)));
  }
  return sessions;
}

// Runs the statement that follows for each count of threads, with `shards` connected to them all.
#define WITH_SHARDS(counts, ...)                                                                \
  for (const int threads : (counts))                                                            \
    if (const ::testing::ScopedTrace trace(__FILE__, __LINE__,                                  \
                                           std::to_string(threads) + " dispatch threads");      \
        StartClient(), true)                                                                    \
      if (std::vector<Session> shards =                                                         \
              ConnectToAll(*client_, StartService({.threads = threads, __VA_ARGS__}), threads); \
          true)

// Asks a shard for its `figures` until the condition holds. It rests in between, since a server
// keeps replies until their session falls idle.
#define AWAIT_FIGURES(session, condition)                                           \
  for (const auto give_up = std::chrono::steady_clock::now() + kPatience;;) {       \
    const Outcome asked = Start(session, kGetFigures, {});                          \
    AWAIT(asked.done());                                                            \
    ASSERT_EQ(asked.status(), absl::OkStatus());                                    \
    if (const auto figures = Unpack<ShardFigures>(asked.reply()); condition) break; \
    ASSERT_LT(std::chrono::steady_clock::now(), give_up) << #condition;             \
    const Instant rested = client_->Now() + 80ms;                                   \
    AWAIT(client_->Now() >= rested);                                                \
  }

TEST_P(Conformance, EachDispatchThreadAcceptsSessionsOnItsOwnPort) {
  WITH_SHARDS((std::array{1, 2, 3, 16})) {
    std::vector<Outcome> calls;
    for (Session& shard : shards) calls.push_back(Start(shard, kGetFigures, {}));
    AWAIT(AllDone(calls));
    for (size_t i = 0; i < calls.size(); ++i) {
      ASSERT_EQ(calls[i].status(), absl::OkStatus());
      EXPECT_EQ(Unpack<ShardFigures>(calls[i].reply()).shard, i);
    }
  }
}

TEST_P(Conformance, AllShardsEchoAtOnceAndGiveEverythingBack) {
  std::vector<size_t> sizes = {0, 1, 32, 100'000, 1 << 20};
  for (const size_t edge : {512, 960, 1148, 1420, 4032, 8192, 8920, 65'536}) {
    for (const size_t size : {edge - 1, edge, edge + 1}) sizes.push_back(size);
  }
  WITH_SHARDS(kThreadCounts) {
    std::vector<Outcome> calls;
    for (const size_t size : sizes) {
      for (Session& shard : shards) {
        const MethodId method = calls.size() % 3 == 0 ? kWorkerEcho : kEcho;
        calls.push_back(Start(shard, method, Pattern(*client_, size, calls.size())));
      }
    }
    AWAIT(AllDone(calls));
    for (size_t i = 0; i < calls.size(); ++i) {
      ASSERT_EQ(calls[i].status(), absl::OkStatus());
      EXPECT_EQ(calls[i].reply().size(), sizes[i / threads]);
      EXPECT_TRUE(HasPattern(calls[i].reply(), i)) << i;
    }

    calls.clear();
    AWAIT(client_->stats().buffers_in_use == 0 && client_->stats().reassembly_bytes == 0);
    for (Session& shard : shards) {
      AWAIT_FIGURES(shard, figures.held_bytes == 0 && figures.buffers_in_use == 0);
    }
    shards.clear();
    AWAIT(client_->stats().client_sessions == 0);
  }
}

TEST_P(Conformance, ShardsRunEachCallOnce) {
  constexpr uint64_t kCalls = 2000;
  WITH_SHARDS(kThreadCounts) {
    std::vector<Outcome> calls;
    for (uint64_t i = 0; i < kCalls; ++i) {
      SharedBuf body = Pattern(*client_, i % 101 == 0 ? 30'000 : i % 300, i).Share();
      calls.push_back(Start(shards[i % threads], kCountedEcho, {Pack(*client_, i), body}));
    }
    AWAIT(AllDone(calls));
    for (uint64_t i = 0; i < kCalls; ++i) {
      ASSERT_EQ(calls[i].status(), absl::OkStatus());
      EXPECT_EQ(Unpack<uint64_t>(calls[i].reply()), i);
      EXPECT_TRUE(HasPattern(std::span(calls[i].reply()).subspan(sizeof(i)), i)) << i;
    }
    for (Session& shard : shards) {
      AWAIT_FIGURES(shard, figures.counted == kCalls / threads && figures.repeated == 0);
    }
    // Or the network is not as lossy as it is meant to be.
    if (!rig_->RemoteStarter().empty()) {
      EXPECT_GT(client_->stats().retransmits, 0);
    }
  }
}

TEST_P(Conformance, KeptRequestsStayInPlaceWhileOthersAreServed) {
  constexpr size_t kCalls = 300;
  WITH_SHARDS(kThreadCounts) {
    std::vector<Outcome> calls;
    for (size_t i = 0; i < kCalls; ++i) {
      calls.push_back(Start(shards[i % threads], kKeep, Pattern(*client_, 400, i)));
    }
    for (Session& shard : shards) AWAIT_FIGURES(shard, figures.kept == kCalls / threads);
    for (Session& shard : shards) Start(shard, kEchoKept, {});
    AWAIT(AllDone(calls));
    for (size_t i = 0; i < kCalls; ++i) {
      ASSERT_EQ(calls[i].status(), absl::OkStatus());
      EXPECT_TRUE(HasPattern(calls[i].reply(), i));
    }
  }
}

TEST_P(Conformance, NestedCallReachesTheNextShard) {
  WITH_SHARDS(kThreadCounts) {
    std::vector<Outcome> calls;
    for (Session& shard : shards) calls.push_back(Start(shard, kForward, client_->Copy("proxy")));
    AWAIT(AllDone(calls));
    for (const Outcome& call : calls) EXPECT_EQ(call.text(), "via proxy");
  }
}

TEST_P(Conformance, FailuresNameTheirCauseAndSayWhetherTheHandlerRan) {
  WITH_SHARDS(kThreadCounts, .max_message_bytes = 10'000) {
    Session& session = shards.back();
    const std::vector<Outcome> calls = {
        Start(session, kFailNotFound, {}),
        Start(session, kDropRequest, {}),
        Start(session, kReplyTooMuch, {}),
        Start(session, 13, {}),
        Start(session, 13, Pattern(*client_, 9000, 0)),
        Start(session, kEcho, client_->Allocate(10'001)),
        Start(session, kEcho, client_->Allocate((size_t{64} << 20) + 1)),
        Start(session, kFirstReservedMethod, {}),
        Start(session, kEcho, client_->Copy("fine")),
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
}

TEST_P(Conformance, CancelReachesTheHandlerAndALateReplyIsDiscarded) {
  WITH_SHARDS(kThreadCounts) {
    Session& session = shards.back();
    const Outcome call;
    const CallId id = session.Call(kKeep, client_->Copy("late"), call.Callback());
    AWAIT_FIGURES(session, figures.kept == 1 && figures.kept_and_cancelled == 0);
    EXPECT_TRUE(session.Cancel(id));
    EXPECT_FALSE(session.Cancel(id));
    AWAIT_FIGURES(session, figures.kept_and_cancelled == 1);
    EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kCancelled, "cancelled"));

    const std::vector<Outcome> next = {Start(session, kEchoKept, {}),
                                       Start(session, kEcho, client_->Copy("next"))};
    AWAIT(AllDone(next));
    EXPECT_EQ(next[0].text(), "");
    EXPECT_EQ(next[1].text(), "next");
  }
}

TEST_P(Conformance, SilentHandlerFailsTheCallAtItsDeadline) {
  WITH_SHARDS(kThreadCounts) {
    Session& session = shards.back();
    AWAIT(session.state() == SessionState::kConnected);
    const Instant start = client_->Now();
    const Outcome call = Start(session, kKeep, {}, {.timeout = 30ms});
    AWAIT(call.done());
    EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kDeadlineExceeded, session.address()));
    EXPECT_GE(client_->Now() - start, 30ms);
  }
}

TEST_P(Conformance, SessionsWorkAgainAfterTheServerRestarts) {
  WITH_SHARDS(kThreadCounts) {
    std::vector<Outcome> calls;
    for (Session& shard : shards) {
      calls.push_back(Start(shard, kKeep, {}));
      AWAIT_FIGURES(shard, figures.kept == 1);
    }
    StartService({.threads = threads, .port = PortOf(shards[0].address())});
    AWAIT(AllDone(calls));
    for (const Outcome& call : std::exchange(calls, {})) {
      EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kUnavailable, ""));
    }

    for (Session& shard : shards) calls.push_back(Start(shard, kEcho, client_->Copy("back")));
    AWAIT(AllDone(calls));
    for (const Outcome& call : calls) EXPECT_EQ(call.text(), "back");
    for (const Session& shard : shards) EXPECT_EQ(shard.stats().reconnects, 1);
  }
}

TEST_P(Conformance, SendsFromAndReceivesIntoApplicationMemory) {
  constexpr size_t kSize = 1 << 20;
  WITH_SHARDS(kThreadCounts) {
    std::vector<std::byte> memory(2 * kSize);
    const std::span<std::byte> out = std::span(memory).first(kSize);
    const std::span<std::byte> in = std::span(memory).last(kSize);
    FillPattern(out, 7);
    const MemoryRegion region = Must(client_->RegisterMemory(memory));
    EXPECT_EQ(region.Wrap({memory.data() + 1, memory.size()}).status().code(),
              StatusCode::kOutOfRange);

    int released = 0;
    const Outcome call = Start(shards.back(), kEcho, Must(region.Wrap(out, [&] { ++released; })),
                               {.reply_buffer = Must(region.Wrap(in, [&] { ++released; }))});
    AWAIT(call.done() && released >= 1);
    ASSERT_EQ(call.status(), absl::OkStatus());
    EXPECT_EQ(call.reply().data(), in.data());
    EXPECT_TRUE(HasPattern(in, 7));
    // Once, or by RDMA not at all.
    EXPECT_EQ(client_->stats().rx_bytes_copied + client_->stats().rdma.bytes_read, kSize);
    EXPECT_EQ(released, 1);
    call.reply() = {};
    AWAIT(released == 2);
  }
}

}  // namespace
}  // namespace flit::testing
