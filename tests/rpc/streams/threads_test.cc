// Streams that several threads use.
#include <atomic>
#include <future>
#include <thread>

#include "flit/rpc/channel.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/streams/watched.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr MethodId kBlockingEcho = 30;
const EndpointOptions kUnhurried = {.default_timeout = kForever, .peer_timeout = 5min};

Server StartStreamServer(const EndpointOptions& options, std::atomic<int>& returned) {
  return Must(Server::Start({.endpoint = options}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, kOnWorker, Echo);
    endpoint.HandleStream(kBlockingEcho, kOnWorker, [&](const ServerStream& stream) {
      while (const std::optional<SharedBuf> message = stream.ReadBlocking())
        stream.WriteBlocking(*message);
      ++returned;
      stream.Finish();
    });
  }));
}

TEST(StreamThreads, WritersOnManyThreadsEachKeepTheirOrder) {
  constexpr int kWriters = 4, kEach = 3000;
  std::atomic<int> returned = 0;
  const Server server = StartStreamServer(kUnhurried, returned);
  const Channel channel = Must(Channel::Create(server.address(), kUnhurried));
  const ClientStream stream = channel.OpenStream(kBlockingEcho);
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < kEach; ++i) {
        EXPECT_TRUE(stream.WriteBlocking(std::to_string(i * kWriters + writer) +
                                         std::string(i % 500 == 0 ? 50'000 : 0, ' ')));
      }
    });
  }
  std::array<int, kWriters> next = {};
  for (int i = 0; i < kWriters * kEach; ++i) {
    const int number = std::stoi(std::string(stream.ReadBlocking().value().text()));
    EXPECT_EQ(number / kWriters, next[number % kWriters]++);
  }
  stream.CloseWrites();
  EXPECT_EQ(stream.EndBlocking(), absl::OkStatus());
}

TEST(StreamThreads, BlockedHandlersLeaveTheWorkersFreeAndEndWithTheServer) {
  std::atomic<int> returned = 0;
  EndpointOptions options = kUnhurried;
  options.limits.max_stream_threads = 5;
  Server server = StartStreamServer(options, returned);
  const Channel channel = Must(Channel::Create(server.address(), kUnhurried));
  std::vector<ClientStream> streams;
  while (streams.size() < 5) {
    const ClientStream& stream = streams.emplace_back(channel.OpenStream(kBlockingEcho));
    ASSERT_TRUE(stream.WriteBlocking("here") && stream.ReadBlocking());
  }
  EXPECT_THAT(channel.OpenStream(kBlockingEcho).EndBlocking(),
              DidNotRun(absl::StatusCode::kResourceExhausted, "max_stream_threads"));
  EXPECT_EQ(channel.CallBlocking(kEcho, {}).status(), absl::OkStatus());
  EXPECT_TRUE(absl::IsDeadlineExceeded(server.Shutdown(Duration::zero())));
  EXPECT_EQ(returned, 5);
  for (const ClientStream& stream : streams) EXPECT_TRUE(absl::IsUnavailable(stream.EndBlocking()));
}

TEST(StreamThreads, ACancelOrTheChannelsEndWakesABlockedReader) {
  std::atomic<int> returned = 0;
  const Server server = StartStreamServer(kUnhurried, returned);
  for (int round = 0; round < 100; ++round) {
    std::optional<Channel> channel = Must(Channel::Create(server.address(), kUnhurried));
    const ClientStream stream = channel->OpenStream(kBlockingEcho);
    if (round % 4 < 2) {
      ASSERT_TRUE(stream.WriteBlocking("here") && stream.ReadBlocking());
    }
    std::future<bool> read =
        std::async(std::launch::async, [&] { return stream.ReadBlocking().has_value(); });
    round % 2 == 0 ? stream.Cancel() : channel.reset();
    EXPECT_FALSE(read.get());
    EXPECT_TRUE(absl::IsCancelled(stream.EndBlocking()));
  }
}

TEST(StreamThreads, AWorkersCallOverAChannelIsCancelledWithItsParent) {
  std::promise<void> held;
  std::promise<absl::Status> nested;
  const Server back = Must(Server::Start({.endpoint = kUnhurried}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, [&held, kept = Request()](Request request) mutable {
      kept = std::move(request);
      held.set_value();
    });
  }));
  const Channel onward = Must(Channel::Create(back.address(), kUnhurried));
  const Server front = Must(Server::Start({.endpoint = kUnhurried}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, kOnWorker, [&](const Request& request) {
      nested.set_value(onward.CallBlocking(kEcho, {}, {.parent = request}).status());
    });
  }));
  const Channel channel = Must(Channel::Create(front.address(), kUnhurried));
  const CallId call = channel.Call(kEcho, {}, {});
  held.get_future().wait();
  channel.Cancel(call);
  EXPECT_TRUE(absl::IsCancelled(nested.get_future().get()));
}

TEST(StreamThreads, BlockingFormsRunTheirOwnEndpointEvenWhenTheyNeedNotWait) {
  std::promise<void> has_read;
  const Server server = Must(Server::Start({.endpoint = kUnhurried}, [&](Endpoint& endpoint, int) {
    endpoint.HandleStream(1, [&](ServerStream stream) -> Task<> {
      EXPECT_TRUE(stream.TryWrite("first") && stream.TryWrite("second"));
      const std::optional<SharedBuf> message = co_await stream.ReadAsync();
      has_read.set_value();
      (co_await stream.EndAsync()).IgnoreError();
    });
  }));
  EndpointOptions options = kUnhurried;
  options.congestion.enabled = false;
  Endpoint endpoint = Must(Endpoint::Create(options));
  Session session = endpoint.Connect(server.address());
  const ClientStream stream = session.OpenStream(1);
  ASSERT_TRUE(stream.ReadBlocking());
  bool has_polled = false;
  std::this_thread::sleep_for(1ms);
  ASSERT_EQ(endpoint.mailbox().Post([&] { has_polled = true; }), absl::OkStatus());
  ASSERT_TRUE(stream.ReadBlocking());
  EXPECT_TRUE(has_polled);
  ASSERT_TRUE(stream.WriteBlocking("sent without another poll"));
  EXPECT_EQ(has_read.get_future().wait_for(4min), std::future_status::ready);
}

// Each message takes its reader longer than a turn, so a poll must give it no more than a few.
TEST(StreamThreads, AReaderThatIsSlowOnTheEndpointsThreadTakesTurns) {
  EndpointOptions options = kUnhurried;
  options.listen = "127.0.0.1:0";
  Endpoint endpoint = Must(Endpoint::Create(options));
  int read = 0;
  endpoint.HandleStream(1, [&](ServerStream stream) -> Task<> {
    while (const std::optional<SharedBuf> message = co_await stream.ReadAsync()) {
      std::this_thread::sleep_for(200us);
      ++read;
    }
    stream.Finish();
  });
  Session session = endpoint.Connect(endpoint.address());
  const ClientStream stream = session.OpenStream(1);
  for (int i = 0; i < 300; ++i) ASSERT_TRUE(stream.TryWrite("x"));
  stream.CloseWrites();
  for (int before = 0; !stream.ended(); before = read) {
    endpoint.RunOnce();
    ASSERT_LE(read - before, 10);
  }
  EXPECT_EQ(read, 300);
}

}  // namespace
}  // namespace flit::testing
