// How Flit shares a process with its application: fork(), CPUs, signals, limits and stderr.
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>

#include "flit/rpc/channel.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

constexpr MethodId kHold = 2;
const EndpointOptions kPatient = {.default_timeout = kForever, .peer_timeout = 5min};

// Gives the child's wait status, which is 0 if its expectations held.
int InChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void ServeEcho(Endpoint& endpoint, int /*shard*/) {
  endpoint.Handle(kEcho, kOnWorker, Echo);
  endpoint.Handle(kHold,
                  [held = Request()](Request request) mutable { held = std::move(request); });
}

auto IsInherited() { return DidNotRun(StatusCode::kFailedPrecondition, "before fork()"); }

TEST(Fork, AnInheritedClientFailsAndLeavesTheParentsSessionAlone) {
  const Server server = Must(Server::Start({}, ServeEcho));
  std::optional<Endpoint> client = Must(Endpoint::Create(kPatient));
  Session session = client->Connect(server.address());
  PendingCall pending = session.CallAsync(kHold, {});
  Task<> sleeper = client->Sleep(1h);
  MsgBuf buffer = Must(session.CallBlocking(kEcho, client->Allocate(1 << 20)));
  const Outcome unsent = Start(session, kEcho, client->Copy("once"));

  EXPECT_EQ(0, InChild([&] {
              EXPECT_THAT(session.CallBlocking(kEcho, client->Copy("child")).status(),
                          IsInherited());
              EXPECT_THAT(Start(session, kEcho, {}).status(), IsInherited());
              EXPECT_THAT(session.CallAsync(kEcho, {}).result().status(), IsInherited());
              EXPECT_EQ(client->mailbox().Post([] {}).code(), StatusCode::kFailedPrecondition);
              EXPECT_EQ(session.state(), SessionState::kClosed);
              pending = {};
              sleeper = {};
              buffer = {};
              session = {};
              client.reset();
              EXPECT_FALSE(unsent.done());

              Endpoint own = Must(Endpoint::Create(kPatient));
              Session fresh = own.Connect(server.address());
              EXPECT_EQ(Must(fresh.CallBlocking(kEcho, own.Copy("new"))).text(), "new");
            }));

  EXPECT_EQ(Must(session.CallBlocking(kEcho, client->Copy("parent"))).text(), "parent");
  while (!unsent.done()) client->RunOnce();
  EXPECT_EQ(unsent.text(), "once");
  EXPECT_FALSE(pending.done());
  EXPECT_EQ(session.stats().reconnects, 0);
  EXPECT_EQ(server.stats(0).handler_runs, 5);
}

TEST(Fork, AnInheritedServerAndChannelFailAndMayBeDestroyed) {
  std::optional<Server> server = Must(Server::Start({}, ServeEcho));
  std::optional<Channel> channel = Must(Channel::Create(server->address(), kPatient));
  ASSERT_TRUE(channel->CallBlocking(kEcho, {}).ok());
  EXPECT_EQ(0, InChild([&] {
              EXPECT_THAT(channel->CallBlocking(kEcho, channel->Copy("child")).status(),
                          IsInherited());
              EXPECT_EQ(channel->state(), SessionState::kClosed);
              EXPECT_EQ(server->Shutdown(1s).code(), StatusCode::kFailedPrecondition);
              EXPECT_FALSE(server->AllStats(kForever)[0].has_value());
              channel.reset();
              server.reset();
            }));
  EXPECT_EQ(Must(channel->CallBlocking(kEcho, channel->Copy("parent"))).text(), "parent");
  EXPECT_EQ(channel->stats().reconnects, 0);
}

TEST(Fork, AChildDoesNotKeepTheParentsPort) {
  std::optional<Endpoint> server = Must(Endpoint::Create({.listen = "127.0.0.1:0"}));
  const std::string address = server->address();
  std::array<int, 2> to_child{}, to_parent{};
  ASSERT_EQ(pipe(to_child.data()) | pipe(to_parent.data()), 0);
  char byte = 0;
  const pid_t child = fork();
  if (child == 0) {
    const bool told = write(to_parent[1], "x", 1) == 1 && read(to_child[0], &byte, 1) == 1;
    _exit(told ? 0 : 1);
  }
  ASSERT_EQ(read(to_parent[0], &byte, 1), 1);
  server.reset();
  EXPECT_EQ(Endpoint::Create({.listen = address}).status(), absl::OkStatus());
  ASSERT_EQ(write(to_child[1], "x", 1), 1);
  waitpid(child, nullptr, 0);
  for (const int end : {to_child[0], to_child[1], to_parent[0], to_parent[1]}) close(end);
}

TEST(Fork, AChildThatPollsOrReturnsFromAHandlerAbortsAndSendsNothing) {
  Endpoint endpoint =
      Must(Endpoint::Create({.listen = "127.0.0.1:0", .default_timeout = kForever}));
  EXPECT_EQ(WTERMSIG(InChild([&] { endpoint.Poll(); })), SIGABRT);

  std::atomic<int> child_status = 0;
  const auto fork_and_reply = [&](Request request) {
    const pid_t child = fork();
    if (int status = 0; child != 0 && waitpid(child, &status, 0) == child) child_status = status;
    std::move(request).Reply(endpoint.Copy(child == 0 ? "child" : "parent"));
  };
  endpoint.Handle(kEcho, fork_and_reply);
  endpoint.Handle(kHold, kOnWorker, fork_and_reply);
  for (const MethodId method : {kEcho, kHold}) {
    EXPECT_EQ(Must(endpoint.Connect(endpoint.address()).CallBlocking(method, {})).text(), "parent");
    EXPECT_EQ(WTERMSIG(child_status.exchange(0)), SIGABRT);
  }
}

int CpuCount() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof(cpus), &cpus);
  return CPU_COUNT(&cpus);
}

TEST(Pinning, HappensOnlyWhenAskedForAndSparesFlitsOtherThreads) {
  const auto cpus_of_dispatch_and_channel = [](const ServerOptions& options) {
    std::promise<int> of_channel;
    int of_dispatch = 0;
    Must(Server::Start(options, [&](Endpoint&, int) {
      of_dispatch = CpuCount();
      Must(Channel::Create("no address")).Call(kEcho, {}, [&](auto) {
        of_channel.set_value(CpuCount());
      });
    }));
    return std::pair(of_dispatch, of_channel.get_future().get());
  };
  const int all = CpuCount();
  const int cpu = sched_getcpu();
  EXPECT_EQ(cpus_of_dispatch_and_channel({}), std::pair(all, all));
  EXPECT_EQ(cpus_of_dispatch_and_channel({.cpus = {cpu}, .pin_threads = false}),
            std::pair(all, all));
  EXPECT_EQ(cpus_of_dispatch_and_channel({.cpus = {cpu}}), std::pair(1, all));
  EXPECT_EQ(cpus_of_dispatch_and_channel({.pin_threads = true}), std::pair(1, all));
}

bool Blocks(int signal) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, signal) == 1;
}

TEST(Signals, ReachNoThreadOfFlitsButAProcessThatOneForks) {
  const auto check = [] {
    EXPECT_TRUE(Blocks(SIGTERM) && Blocks(SIGINT) && Blocks(SIGUSR1) && Blocks(SIGCHLD));
    EXPECT_FALSE(Blocks(SIGSEGV));
    EXPECT_EQ(0, InChild([] { EXPECT_FALSE(Blocks(SIGTERM)); }));
  };
  const Server server = Must(Server::Start({}, [&](Endpoint& endpoint, int) {
    check();
    endpoint.Handle(kEcho, kOnWorker, [&](Request request) {
      check();
      std::move(request).Reply();
    });
  }));
  const Channel channel = Must(Channel::Create(server.address(), kPatient));
  std::promise<void> called;
  channel.Call(kEcho, {}, [&](auto) {
    check();
    called.set_value();
  });
  called.get_future().wait();
  EXPECT_FALSE(Blocks(SIGTERM));
}

// While it lives no thread can start, since no stack of this size can be mapped. Unlike
// RLIMIT_NPROC, that binds root too.
class NoMoreThreads {
 public:
  NoMoreThreads() {
    pthread_attr_t huge;
    pthread_getattr_default_np(&usual_);
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, size_t{1} << 60);
    pthread_setattr_default_np(&huge);
    pthread_attr_destroy(&huge);
  }
  ~NoMoreThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_;
};

auto CannotStart(const char* thread) {
  return MayHaveRunWith(StatusCode::kResourceExhausted, std::string("start the thread ") + thread);
}

TEST(ThreadLimit, GivesAStatusWhicheverThreadIsRefused) {
  std::optional<NoMoreThreads> limit(std::in_place);
  EXPECT_THAT(Channel::Create("127.0.0.1:1").status(), CannotStart("flit-channel"));
  EXPECT_THAT(Server::Start({}, ServeEcho).status(), CannotStart("flit-dispatch"));
  EXPECT_THAT(Server::Start({.cpus = {0}}, ServeEcho).status(), CannotStart(""));

  limit.reset();
  EXPECT_THAT(Server::Start({.threads = 3}, [&](Endpoint&, int) { limit.emplace(); }).status(),
              CannotStart("flit-dispatch"));
  limit.reset();
  const auto limit_then_serve = [&](Endpoint& endpoint, int shard) {
    limit.emplace();
    ServeEcho(endpoint, shard);
  };
  EXPECT_THAT(Server::Start({}, limit_then_serve).status(), CannotStart("flit-worker"));
}

TEST(ThreadLimit, FailsTheCallsThatNeedAWorkerUntilItIsLifted) {
  std::optional<NoMoreThreads> limit(std::in_place);
  Endpoint endpoint =
      Must(Endpoint::Create({.listen = "127.0.0.1:0", .default_timeout = kForever}));
  std::vector<MethodDefinition> methods;
  methods.push_back({.id = kEcho, .run_on = kOnWorker, .handler = Echo});
  EXPECT_THAT(endpoint.Register(std::move(methods)), CannotStart("flit-worker"));
  endpoint.Handle(kEcho, kOnWorker, Echo);
  Session session = endpoint.Connect(endpoint.address());
  EXPECT_THAT(session.CallBlocking(kEcho, {}).status(),
              DidNotRun(StatusCode::kResourceExhausted, "start the thread flit-worker"));
  limit.reset();
  EXPECT_EQ(session.CallBlocking(kEcho, {}).status(), absl::OkStatus());
}

TEST(DefaultLog, NeitherBlocksOnAFullPipeNorDiesOfAClosedOne) {
  EXPECT_EQ(0, InChild([] {
              std::array<int, 2> ends{};
              ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
              std::array<char, 4096> bytes{};
              while (write(ends[1], bytes.data(), bytes.size()) > 0) continue;
              fcntl(ends[1], F_SETFL, 0);
              dup2(ends[1], STDERR_FILENO);
              std::signal(SIGPIPE, SIG_DFL);

              Endpoint endpoint = Must(Endpoint::Create());
              const auto log_an_error = [&] {
                endpoint.RunAfter(0s, [] { throw std::runtime_error("oops"); });
                endpoint.RunOnce();
              };
              log_an_error();
              while (read(ends[0], bytes.data(), bytes.size()) > 0) continue;
              log_an_error();
              ASSERT_GT(read(ends[0], bytes.data(), bytes.size()), 0);
              EXPECT_STREQ(
                  bytes.data(),
                  "flit: a timer threw an exception: oops (1 earlier messages left out)\n");
              close(ends[0]);
              log_an_error();
            }));
}

}  // namespace
}  // namespace flit::testing
