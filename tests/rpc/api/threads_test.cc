// Servers, workers, mailboxes and wrong use, over kernel UDP.
#include <poll.h>
#include <sched.h>

#include <atomic>
#include <future>
#include <latch>
#include <thread>
#include <vector>

#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using ::testing::HasSubstr;
using namespace std::chrono_literals;

constexpr MethodId kWork = 2;

void ServeEcho(Endpoint& endpoint, int /*shard*/) { endpoint.Handle(kEcho, Echo); }

class Threads : public ::testing::Test {
 protected:
  void Await(const Outcome& call) {
    while (!call.done()) client_.RunOnce();
  }
  std::string Ask(Session& session, MethodId method, std::string_view text) {
    const absl::StatusOr<MsgBuf> reply = session.CallBlocking(method, client_.Copy(text));
    return reply.ok() ? std::string(reply->text()) : reply.status().ToString();
  }

  Endpoint client_ = Must(Endpoint::Create({.default_timeout = 60s, .peer_timeout = 60s}));
};

TEST_F(Threads, EveryDispatchThreadServesOnItsOwnPortAndCore) {
  for (const int threads : {1, 2, 16}) {
    Server server = Must(
        Server::Start({.threads = threads, .pin_threads = true}, [](Endpoint& endpoint, int shard) {
          cpu_set_t cpus;
          sched_getaffinity(0, sizeof(cpus), &cpus);
          EXPECT_EQ(CPU_COUNT(&cpus), 1);
          endpoint.Handle(kEcho, [shard](Request request) {
            MsgBuf reply = request.Copy(std::to_string(shard));
            std::move(request).Reply(std::move(reply));
          });
        }));
    const int port = std::stoi(server.address().substr(server.address().rfind(':') + 1));
    for (int shard = 0; shard < threads; ++shard) {
      Session session = client_.Connect("localhost:" + std::to_string(port + shard));
      EXPECT_EQ(Ask(session, kEcho, ""), std::to_string(shard));
      EXPECT_EQ(server.stats(shard).handler_runs, 1);
    }
    client_.Poll();
    EXPECT_EQ(server.Shutdown(60s), absl::OkStatus());
    EXPECT_EQ(server.stats(0).handler_runs, 1);
  }
}

TEST_F(Threads, WorkerTakesSessionsInTurnAndStartsNoCallThatWasGivenUp) {
  std::latch release(1);
  std::atomic<int> runs = 0;
  std::string order;
  Server server = Must(Server::Start({}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, Echo);
    endpoint.Handle(kWork, kOnWorker, [&](Request request) {
      ++runs;
      release.wait();
      order += request.text();
      std::move(request).Reply();
    });
  }));
  Session flood = client_.Connect(server.address());
  Session other = client_.Connect(server.address());
  std::vector<Outcome> calls = {Start(flood, kWork, client_.Copy("f"))};
  while (runs == 0) client_.Poll();
  for (int i = 0; i < 9; ++i) calls.push_back(Start(flood, kWork, client_.Copy("f")));
  const CallId given_up = other.Call(kWork, client_.Copy("x"), {});
  calls.push_back(Start(other, kWork, client_.Copy("o")));
  while (server.stats(0).active_handlers != 12) client_.Poll();
  other.Cancel(given_up);
  EXPECT_EQ(Ask(other, kEcho, "after the cancellation"), "after the cancellation");
  release.count_down();
  for (const Outcome& call : calls) Await(call);
  EXPECT_EQ(order.size(), 11) << order;
  EXPECT_LE(order.find('o'), 3) << order;
}

TEST_F(Threads, WorkerIsToldOfACancellation) {
  std::latch started(1), cancelled(1);
  Server server = Must(Server::Start({}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kWork, kOnWorker, [&](const Request& request) {
      request.OnCancel([&] { cancelled.count_down(); });
      started.count_down();
      cancelled.wait();
      EXPECT_TRUE(request.cancelled());
    });
  }));
  Session session = client_.Connect(server.address());
  const CallId call = session.Call(kWork, {}, {});
  while (!started.try_wait()) client_.Poll();
  EXPECT_FALSE(cancelled.try_wait());
  session.Cancel(call);
  while (!cancelled.try_wait()) client_.Poll();
}

TEST_F(Threads, ServesOverIpv6) {
  absl::StatusOr<Server> server = Server::Start({.listen = "[::1]:0"}, ServeEcho);
  if (!server.ok()) GTEST_SKIP() << "this machine has no IPv6 loopback: " << server.status();
  Session session = client_.Connect(server->address());
  EXPECT_EQ(Ask(session, kEcho, "six"), "six");
}

TEST_F(Threads, StartNamesWhatIsWrong) {
  const auto error = [](const ServerOptions& options) {
    return Server::Start(options, [](Endpoint&, int) { ADD_FAILURE(); }).status().ToString();
  };
  const Server taken = Must(Server::Start({}, ServeEcho));
  EXPECT_THAT(error({.listen = taken.address()}), HasSubstr("ALREADY_EXISTS"));
  EXPECT_THAT(error({.listen = "nonsense"}), HasSubstr("nonsense"));
  EXPECT_THAT(error({.threads = 0}), HasSubstr("threads"));
  EXPECT_THAT(error({.workers = -1}), HasSubstr("workers"));
  EXPECT_THAT(error({.cpus = {1000}}), HasSubstr("CPU 1000"));
  EXPECT_THAT(error({.endpoint = {.transport = "carrier-pigeon"}}), HasSubstr("carrier-pigeon"));
  EXPECT_THAT(error({.endpoint = {.limits = {.window = 0}}}), HasSubstr("limits.window"));
}

TEST_F(Threads, BlockingHandlersOverlapOnWorkersWhileTheDispatchThreadServes) {
  std::latch all_running(4 + 1);
  const Server server = Must(Server::Start({.workers = 4}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, Echo);
    endpoint.Handle(kWork, kOnWorker, [&](Request request) {
      all_running.arrive_and_wait();
      Echo(std::move(request));
    });
  }));
  Session session = client_.Connect(server.address());
  std::vector<Outcome> calls;
  for (int i = 0; i < 4; ++i) calls.push_back(Start(session, kWork, Pattern(client_, i * 5000, i)));
  EXPECT_EQ(Ask(session, kEcho, "meanwhile"), "meanwhile");
  all_running.count_down();
  for (int i = 0; i < 4; ++i) {
    Await(calls[i]);
    EXPECT_TRUE(HasPattern(calls[i].reply(), i));
  }
}

TEST_F(Threads, WorkersAllocateAndFreeWithoutGrowingThePool) {
  const Server server = Must(Server::Start({.workers = 2}, [](Endpoint& endpoint, int) {
    endpoint.Handle(kWork, kOnWorker, [](Request request) {
      MsgBuf reply = request.Copy(request.body());
      std::move(request).Reply(std::move(reply));
    });
  }));
  Session session = client_.Connect(server.address());
  for (int round = 0; round < 300; ++round) {
    std::vector<Outcome> calls;
    for (int i = 0; i < 8; ++i) calls.push_back(Start(session, kWork, Pattern(client_, 30'000, i)));
    for (int i = 0; i < 8; ++i) {
      Await(calls[i]);
      ASSERT_TRUE(HasPattern(calls[i].reply(), i));
    }
  }
  EXPECT_LT(server.stats(0).pool_bytes, 8 << 20);  // Of the 150 MB that passed through.
}

TEST_F(Threads, ShutdownRefusesNewCallsAndFinishesTheRest) {
  std::promise<Request> accepted;
  Server server = Must(Server::Start({}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, Echo);
    endpoint.Handle(kWork, [&](Request request) { accepted.set_value(std::move(request)); });
  }));
  Session session = client_.Connect(server.address());
  const Outcome slow = Start(session, kWork, Pattern(client_, 1 << 20, 1));
  std::future<Request> request = accepted.get_future();
  while (request.wait_for(0s) != std::future_status::ready) client_.RunOnce(1ms);

  std::future<absl::Status> stopped = std::async([&] { return server.Shutdown(60s); });
  absl::Status refusal;
  while (refusal.ok()) refusal = session.CallBlocking(kEcho, {}).status();
  EXPECT_THAT(refusal, DidNotRun(StatusCode::kUnavailable, "shutting down"));
  Echo(request.get());
  Await(slow);
  EXPECT_TRUE(HasPattern(slow.reply(), 1));
  client_.Poll();
  EXPECT_EQ(stopped.get(), absl::OkStatus());
}

TEST_F(Threads, ShutdownGivesUpAtItsDeadlineAndCancelsHandlers) {
  std::atomic<bool> running = false;
  Server server = Must(Server::Start({}, [&](Endpoint& endpoint, int) {
    endpoint.Handle(kWork, kOnWorker, [&](Request request) {
      running = true;
      while (!request.cancelled()) std::this_thread::sleep_for(1ms);
    });
  }));
  Session session = client_.Connect(server.address());
  const Outcome call = Start(session, kWork, {});
  while (!running) client_.RunOnce(1ms);
  EXPECT_EQ(server.Shutdown(10ms).code(), StatusCode::kDeadlineExceeded);
  Await(call);
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kUnavailable, "stopped"));
}

TEST_F(Threads, MailboxWakesASleepingEndpointAndKeepsEachThreadsOrder) {
  constexpr int kTasks = 5000;
  std::array<int, 2> next = {0, 0};
  std::vector<std::jthread> posters;
  for (int& expected : next) {
    posters.emplace_back([&expected, mailbox = client_.mailbox()] {
      for (int i = 0; i < kTasks; ++i) {
        if (i % 1000 == 0) std::this_thread::sleep_for(2ms);
        EXPECT_TRUE(mailbox.Post([&expected, i] { EXPECT_EQ(expected++, i); }).ok());
      }
    });
  }
  while (next[0] + next[1] < 2 * kTasks) client_.RunOnce(kForever);
}

TEST_F(Threads, EveryAcceptedTaskRunsEvenAsTheEndpointIsDestroyed) {
  std::optional<Endpoint> endpoint = Must(Endpoint::Create());
  int ran = 0;
  std::future<int> accepted = std::async([&ran, mailbox = endpoint->mailbox()] {
    int count = 0;
    while (mailbox.Post([&ran] { ++ran; }).ok()) ++count;
    return count;
  });
  while (ran < 100) endpoint->RunOnce();
  endpoint.reset();
  EXPECT_EQ(accepted.get(), ran);
}

TEST_F(Threads, RequestsAndBuffersOutliveTheEndpointOnOtherThreads) {
  for (int round = 0; round < 20; ++round) {
    std::optional<Endpoint> server = Must(Endpoint::Create({.listen = "127.0.0.1:0"}));
    std::vector<Request> held;
    server->Handle(kWork, [&](Request request) { held.push_back(std::move(request)); });
    Session session = client_.Connect(server->address());
    for (int i = 0; i < 200; ++i) session.Call(kWork, Pattern(client_, i * 20, i), nullptr);
    while (held.size() < 200) {
      client_.Poll();
      server->Poll();
    }
    const std::jthread answerer([&] {
      for (Request& request : held) {
        EXPECT_TRUE(HasPattern(request.body(), request.body().size() / 20));
        Echo(std::move(request));
      }
    });
    server.reset();
  }
}

TEST_F(Threads, TimersFireInOrderUnlessCancelled) {
  std::string fired;
  const Instant start = client_.Now();
  client_.RunAfter(1ms, [&] { fired += 'a'; });
  const TimerId cancelled = client_.RunAfter(2ms, [&] { fired += 'x'; });
  const TimerId last = client_.RunAfter(5ms, [&] { fired += 'b'; });
  EXPECT_TRUE(client_.CancelTimer(cancelled));
  while (fired.size() < 2) client_.RunOnce();
  EXPECT_EQ(fired, "ab");
  EXPECT_GE(client_.Now() - start, 5ms);
  EXPECT_FALSE(client_.CancelTimer(last));
  EXPECT_FALSE(client_.CancelTimer(TimerId{}));
}

TEST_F(Threads, EmbedsInAnotherEventLoop) {
  const Server server = Must(Server::Start({}, ServeEcho));
  Session session = client_.Connect(server.address());
  const Outcome call;
  const std::jthread poster([&, mailbox = client_.mailbox()] {
    std::this_thread::sleep_for(20ms);
    EXPECT_TRUE(
        mailbox.Post([&] { session.Call(kEcho, Pattern(client_, 1 << 20, 3), call.Callback()); })
            .ok());
  });
  while (!call.done()) {
    pollfd wanted{.fd = client_.descriptor(), .events = POLLIN};
    const Instant deadline = client_.NextDeadline();
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - client_.Now());
    poll(&wanted, 1, deadline == kNever ? -1 : std::max<int>(wait.count(), 0));
    client_.Poll();
  }
  EXPECT_TRUE(HasPattern(call.reply(), 3));
}

TEST_F(Threads, CallFromAnotherThreadFailsOnTheOwnersThread) {
  const Server server = Must(Server::Start({}, ServeEcho));
  Session session = client_.Connect(server.address());
  Outcome call;
  std::thread([&] {
    call = Start(session, kEcho, {});
    EXPECT_THAT(session.CallBlocking(kEcho, {}).status(),
                DidNotRun(StatusCode::kFailedPrecondition, "thread"));
  }).join();
  EXPECT_FALSE(call.done());
  Await(call);
  EXPECT_THAT(call.status(), DidNotRun(StatusCode::kFailedPrecondition, "thread"));

  client_.DetachThread();
  std::thread([&] {
    EXPECT_EQ(Ask(session, kEcho, "handed over"), "handed over");
    session = {};
    client_.Poll();
  }).join();
}

TEST_F(Threads, BlockingCallInsideACallbackIsRefused) {
  Session session = client_.Connect("not an address");
  std::optional<absl::Status> status;
  client_.RunAfter(0s, [&] { status = session.CallBlocking(kEcho, {}).status(); });
  while (!status) client_.RunOnce();
  EXPECT_THAT(*status, DidNotRun(StatusCode::kFailedPrecondition, "inside a handler"));
}

TEST_F(Threads, AnExceptionOnAWorkerFailsItsCallAndIsLogged) {
  std::promise<std::string> logged;
  const auto log = [&](LogLevel level, std::string_view line) {
    if (level == LogLevel::kError) logged.set_value(std::string(line));
  };
  const Server server = Must(Server::Start({.endpoint = {.log = log}}, [](Endpoint& endpoint, int) {
    endpoint.Handle(kWork, kOnWorker, [](Request request) {
      if (request.text() == "bad") throw std::runtime_error("a secret");
      Echo(std::move(request));
    });
  }));
  Session session = client_.Connect(server.address());
  EXPECT_EQ(Ask(session, kWork, "bad"), "INTERNAL: the handler threw an exception");
  EXPECT_EQ(logged.get_future().get(), "a handler threw an exception: a secret");
  EXPECT_EQ(Ask(session, kWork, "good"), "good");
}

TEST_F(Threads, AnExceptionInTheSetUpIsStartsError) {
  EXPECT_EQ(Server::Start({}, [](Endpoint&, int) { throw std::runtime_error("no disk"); }).status(),
            absl::InternalError("the server's set-up threw an exception: no disk"));
}

TEST(WrongUseDeathTest, IsReportedWithItsCause) {
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  std::optional<Endpoint> endpoint = Must(Endpoint::Create());
  endpoint->Handle(kEcho, Echo);
  const auto inside_a_poll = [&](Function<void()> task) {
    endpoint->RunAfter(0s, std::move(task));
    endpoint->RunOnce();
  };
  EXPECT_DEATH(std::thread([&] { endpoint->Poll(); }).join(), "Poll was called on a thread that");
  EXPECT_DEATH(inside_a_poll([&] { endpoint->Poll(); }), "polled from inside");
  EXPECT_DEATH(inside_a_poll([&] { endpoint.reset(); }), "destroyed from inside");
  EXPECT_DEATH(endpoint->Handle(kEcho, Echo), "already registered");
  EXPECT_DEATH(Request().Reply(), "after it had been answered");
  EXPECT_DEATH(Request().body(), "after it had been answered");
  EXPECT_DEATH(Session().state(), "empty or moved-from");
  const auto emptied = [](auto object) {
    const auto taken = std::move(object);
    return object;  // NOLINT(bugprone-use-after-move)
  };
  Endpoint owner = Must(Endpoint::Create());
  std::array<std::byte, 8> memory{};
  EXPECT_DEATH(emptied(owner.mailbox()).Post({}).IgnoreError(), "moved-from Mailbox");
  EXPECT_DEATH(emptied(Must(owner.RegisterMemory(memory))).Wrap(memory).IgnoreError(),
               "moved-from MemoryRegion");
  EXPECT_DEATH(emptied(Must(Server::Start({}, {}))).shards(), "moved-from Server");
}

}  // namespace
}  // namespace flit::testing
