// Tests Channel, which any thread may call.
#include "flit/rpc/channel.h"

#include <future>
#include <latch>
#include <thread>

#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;

constexpr MethodId kHold = 2;

class ChannelTest : public ::testing::Test {
 protected:
  Channel Open(uint32_t max_queued_calls = Limits().max_queued_calls) {
    return Must(
        Channel::Create(server_.address(), {.default_timeout = kForever,
                                            .peer_timeout = std::chrono::minutes(5),
                                            .limits = {.max_queued_calls = max_queued_calls}}));
  }

  std::promise<void> holding_;
  Server server_ = Must(Server::Start({}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, Echo);
    endpoint.Handle(kHold, [&, held = Request()](Request request) mutable {
      held = std::move(request);
      holding_.set_value();
    });
  }));
  std::optional<Channel> channel_ = Open();
};

TEST_F(ChannelTest, ExposesRegisteredMemoryToAHandler) {
  const Server server = Must(Server::Start({}, [](Endpoint& endpoint, int) {
    endpoint.Handle(kHold, kOnWorker, [](Request request) {
      const BulkHandle handle = request.bulk();
      MsgBuf pulled = Must(handle.PullBlocking(0, request.Allocate(handle.size())));
      std::move(request).Reply(std::move(pulled));
    });
  }));
  const Channel channel = Must(Channel::Create(server.address(), {.default_timeout = kForever}));
  std::vector<std::byte> memory(300'000);
  FillPattern(memory, 1);
  const MemoryRegion region = Must(channel.RegisterMemory(memory, Pinning::kOnDemand));
  const MsgBuf reply = Must(channel.CallBlocking(kHold, {}, {.bulk = {Bulk::Readable(memory)}}));
  EXPECT_TRUE(reply.size() == memory.size() && HasPattern(reply, 1));
}

TEST_F(ChannelTest, ManyThreadsEachGetTheirOwnReplies) {
  constexpr int kThreads = 4, kCalls = 300;
  std::latch callbacks(int64_t{kThreads} * kCalls);
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < kThreads; ++t) {
      threads.emplace_back([&, t] {
        for (int i = 0; i < kCalls; ++i) {
          const std::string text = std::to_string(t * kCalls + i) + std::string(i * 100UL, '.');
          channel_->Call(kEcho, channel_->Copy(text), [&, text](absl::StatusOr<MsgBuf> reply) {
            EXPECT_EQ(Must(std::move(reply)).text(), text);
            callbacks.count_down();
          });
          EXPECT_EQ(Must(channel_->CallBlocking(kEcho, channel_->Copy(text))).text(), text);
        }
      });
    }
  }
  callbacks.wait();
  EXPECT_EQ(channel_->state(), SessionState::kConnected);
  EXPECT_EQ(channel_->stats().calls_in_flight, 0);
  channel_.reset();
  EXPECT_EQ(server_.stats(0).handler_runs, 2 * kThreads * kCalls);
}

TEST_F(ChannelTest, AnyThreadCancels) {
  std::promise<absl::Status> outcome;
  const CallId id =
      channel_->Call(kHold, {}, [&](auto reply) { outcome.set_value(reply.status()); });
  holding_.get_future().wait();
  std::jthread([&] { channel_->Cancel(id); }).join();
  EXPECT_THAT(outcome.get_future().get(), MayHaveRunWith(StatusCode::kCancelled, "cancelled"));
  channel_->Cancel(id);
  channel_.reset();
}

TEST_F(ChannelTest, CallbackMayCallButNotBlock) {
  std::promise<std::string> nested;
  channel_->Call(kEcho, {}, [&](auto) {
    EXPECT_THAT(channel_->CallBlocking(kEcho, {}).status(),
                DidNotRun(StatusCode::kFailedPrecondition, "blocking"));
    EXPECT_EQ(channel_->state(), SessionState::kConnected);
    channel_->Call(kEcho, channel_->Copy("again"),
                   [&](auto reply) { nested.set_value(std::string(reply->text())); });
  });
  EXPECT_EQ(nested.get_future().get(), "again");
  channel_.reset();
}

TEST_F(ChannelTest, DestructorCompletesEveryCall) {
  std::vector<absl::Status> outcomes;
  {
    const Channel channel = Open();
    channel.Call(kHold, {}, [&](auto reply) {
      outcomes.push_back(reply.status());
      channel.Call(kEcho, {}, [&](auto retry) { outcomes.push_back(retry.status()); });
    });
    holding_.get_future().wait();
  }
  EXPECT_THAT(outcomes, ::testing::ElementsAre(MayHaveRunWith(StatusCode::kCancelled, "destroyed"),
                                               DidNotRun(StatusCode::kCancelled, "destroyed")));
}

TEST_F(ChannelTest, CallsBehindASlowCallbackExpireOrAreRefused) {
  channel_ = Open(/*max_queued_calls=*/2);
  std::latch entered(1), release(1), completed(3);
  channel_->Call(kEcho, {}, [&](auto) {
    entered.count_down();
    release.wait();
  });
  entered.wait();
  std::array<absl::Status, 3> outcomes;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    channel_->Call(kEcho, {}, {.timeout = i == 0 ? std::chrono::milliseconds(1) : kForever},
                   [&, i](auto reply) {
                     outcomes[i] = reply.status();
                     completed.count_down();
                   });
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  release.count_down();
  completed.wait();
  channel_.reset();
  EXPECT_THAT(outcomes, ::testing::ElementsAre(
                            DidNotRun(StatusCode::kDeadlineExceeded, ""), absl::OkStatus(),
                            DidNotRun(StatusCode::kResourceExhausted, "max_queued_calls")));
}

TEST_F(ChannelTest, AFloodOfRefusedCallsIsHeldBackAndNoneIsLost) {
  constexpr int kCalls = 400'000, kMostRefusalsQueued = 65'536, kQueue = 2'000;
  // Nothing answers there, so the session's own queue is full too.
  const Endpoint silent = Must(Endpoint::Create({.listen = "127.0.0.1:0"}));
  channel_ = Must(Channel::Create(silent.address(), {.default_timeout = kForever,
                                                     .peer_timeout = std::chrono::minutes(5),
                                                     .limits = {.max_queued_calls = kQueue}}));
  std::atomic<int> started = 0, completed = 0;
  channel_->Call(kFirstReservedMethod, {}, [&](auto) {
    while (started < kMostRefusalsQueued) std::this_thread::yield();
  });
  int most_unfinished = 0;
  while (started < kCalls) {
    channel_->Call(kEcho, {}, [&](auto) { ++completed; });
    most_unfinished = std::max(most_unfinished, ++started - completed);
  }
  channel_.reset();
  EXPECT_EQ(completed, kCalls);
  EXPECT_LE(most_unfinished, kMostRefusalsQueued + 5 * kQueue);
}

TEST_F(ChannelTest, BadAddressAndOptionsAreNamed) {
  EXPECT_THAT(Must(Channel::Create("no-port")).CallBlocking(kEcho, {}).status(),
              DidNotRun(StatusCode::kInvalidArgument, "no-port"));
  EXPECT_EQ(Channel::Create("127.0.0.1:1", {.workers = 0}).status().code(),
            StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace flit::testing
