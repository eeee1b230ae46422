// Real processes on kernel UDP, under faults that the kernel makes.

#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/cli/report.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/child_process.h"
#include "flit/tests/process/namespaces.h"
#include "tests/process/routed_network.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr char kPeer[] = "tests/process/peer";
constexpr Duration kPatience = 30s;
// Timeouts and leases: a test waits for a short one to expire, and never reaches a long one.
constexpr Duration kShort = 1s;
constexpr Duration kLong = 10min;

// Throttled, a large message takes seconds, which is the time that a test has to interrupt it.
constexpr uint64_t kLarge = 8 << 20;
constexpr uint64_t kSmall = 32;
constexpr uint64_t kCalls = 2;

constexpr uint64_t kIpAndUdpBytes = 28;
constexpr uint64_t kFullPacket = 1500 - kIpAndUdpBytes;
constexpr int kSmallMtu = 1300;

struct Calls {
  uint64_t count;
  uint64_t request_bytes;
  uint64_t reply_bytes;
};

// A running peer program, and the figures that it printed last.
class PeerProcess {
 public:
  explicit PeerProcess(std::unique_ptr<apps::ChildProcess> process)
      : process_(std::move(process)) {}

  uint64_t operator[](std::string_view key) const { return figures_.Count(key).value(); }
  bool has_reported() const { return parsed_ != 0; }
  std::string Describe() const { return figures_.ToJson() + "\n" + process_->errors(); }

  // Returns whether it is still running.
  bool Refresh() {
    const bool running = process_->Poll(2ms);
    const std::string& output = process_->output();
    for (size_t end; (end = output.find('\n', parsed_)) != std::string::npos; parsed_ = end + 1) {
      figures_ = apps::Report::FromJson(output.substr(parsed_, end - parsed_)).value();
    }
    return running;
  }

  void Signal(int number) { process_->Signal(number); }
  void RepeatCalls() { Signal(SIGUSR1); }

  // Ends it, and checks what must hold whatever the fault. Sanitizers report through the status.
  void End(int signal) {
    Signal(SIGCONT);
    Signal(signal);
    process_->Wait(kPatience).IgnoreError();
    Refresh();
    EXPECT_EQ(process_->exit_status(), signal == SIGKILL ? 128 + SIGKILL : 0) << Describe();
    EXPECT_EQ(figures_.Count("corrupt"), 0U) << Describe();
    EXPECT_EQ(figures_.Count("repeated"), 0U) << Describe();
  }

 private:
  std::unique_ptr<apps::ChildProcess> process_;
  size_t parsed_ = 0;
  apps::Report figures_;
};

class FaultTest : public ::testing::Test {
 protected:
  void SetUp() override {
    static const bool isolated = EnterNamespace();
    if (!isolated) {
      ASSERT_EQ(std::getenv("CI"), nullptr) << "CI must allow user and network namespaces";
      GTEST_SKIP() << "this system does not allow user and network namespaces";
    }
    network_ = std::make_unique<RoutedNetwork>();
  }

  void TearDown() override {
    if (client_) client_->End(SIGTERM);
    if (server_) server_->End(SIGTERM);
  }

  void StartServer(Duration peer_timeout = kLong, Duration lease = kLong) {
    server_.emplace(
        network_->Start(Host::kServer, {kPeer, "server", RoutedNetwork::kServerAddress,
                                        apps::FormatTime(peer_timeout), apps::FormatTime(lease)}));
    ASSERT_TRUE(Await([&] { return server_->has_reported(); }));
  }

  void StartClient(const std::vector<Calls>& round, Duration peer_timeout = kLong) {
    std::vector<std::string> command = {kPeer, "client", RoutedNetwork::kServerAddress,
                                        apps::FormatTime(peer_timeout)};
    for (const Calls& calls : round) {
      for (const uint64_t number : {calls.count, calls.request_bytes, calls.reply_bytes}) {
        command.push_back(std::to_string(number));
      }
    }
    client_.emplace(network_->Start(Host::kClient, command));
    ASSERT_TRUE(Await([&] { return client_->has_reported(); }));
  }

  static void Kill(std::optional<PeerProcess>& peer) {
    peer->End(SIGKILL);
    peer.reset();
  }

  uint64_t client(std::string_view key) const { return client_.value()[key]; }
  uint64_t server(std::string_view key) const { return server_.value()[key]; }

  ::testing::AssertionResult Await(const std::function<bool()>& condition) {
    const Instant deadline = Instant::clock::now() + kPatience;
    while (!condition()) {
      const bool running = (!client_ || client_->Refresh()) && (!server_ || server_->Refresh());
      if (!running || Instant::clock::now() > deadline) {
        return ::testing::AssertionFailure()
               << (running ? "timed out" : "a peer died") << Describe();
      }
    }
    return ::testing::AssertionSuccess();
  }

  // Waits until so many calls, since the client started, have ended in these two ways and no other.
  void ExpectOutcomes(uint64_t succeeded, uint64_t unavailable = 0) {
    ASSERT_TRUE(Await([&] { return client("ended") >= succeeded + unavailable; }));
    EXPECT_EQ(client("succeeded"), succeeded) << Describe();
    EXPECT_EQ(client("unavailable"), unavailable) << Describe();
  }

  void ExpectHandlerRuns(uint64_t runs) {
    ASSERT_TRUE(Await([&] { return server("handler_runs") >= runs; }));
    EXPECT_EQ(server("handler_runs"), runs) << Describe();
  }

  std::string Describe() const {
    return "\nclient: " + (client_ ? client_->Describe() : "none\n") +
           "server: " + (server_ ? server_->Describe() : "none\n");
  }

  std::unique_ptr<RoutedNetwork> network_;
  std::optional<PeerProcess> server_;
  std::optional<PeerProcess> client_;
};

TEST_F(FaultTest, RandomLossFailsNothing) {
  network_->LoseAtRandom(5);
  StartServer();
  StartClient({{2000, kSmall, kSmall},
               {200, 1000, 1000},
               {50, 20'000, 20'000},
               {2, 2 << 20, kSmall},
               {2, kSmall, 2 << 20}});
  ExpectOutcomes(2254);
  ExpectHandlerRuns(2254);
  EXPECT_GT(network_->DroppedTowards(Host::kClient), 0U);
  EXPECT_GT(network_->DroppedTowards(Host::kServer), 0U);
  EXPECT_GT(client("retransmits"), 0U);
  EXPECT_EQ(client("reconnects"), 0U);
}

enum class Phase : uint8_t { kRequest, kReply };

// Calls with one large message, which is the request or the reply.
class TransferTest : public FaultTest, public ::testing::WithParamInterface<Phase> {
 protected:
  static bool InReply() { return GetParam() == Phase::kReply; }
  // Of kCalls interrupted calls, how many have run their handlers.
  static uint64_t RunBeforeFault() { return InReply() ? kCalls : 0; }
  static std::vector<Calls> LargeCalls() {
    return {InReply() ? Calls{kCalls, kSmall, kLarge} : Calls{kCalls, kLarge, kSmall}};
  }

  // Returns once the receiver has reserved memory for every message, and has more of them than is
  // sent unasked.
  ::testing::AssertionResult ReachMidTransfer(Duration client_peer_timeout = kLong) {
    network_->Throttle();
    StartClient(LargeCalls(), client_peer_timeout);
    if (HasFatalFailure()) return ::testing::AssertionFailure() << "a peer did not start";
    const PeerProcess& receiver = InReply() ? *client_ : *server_;
    return Await([&] {
      return receiver["reassembly_bytes"] >= kCalls * kLarge &&
             receiver["packets_received"] > 200 && server("handler_runs") == RunBeforeFault();
    });
  }

  // Returns once the client has had a few loss timeouts, with every call still unfinished.
  ::testing::AssertionResult ClientNoticesSilence() {
    uint64_t heard = client("packets_received"), asked = client("loss_timeouts");
    return Await([&] {
      if (std::exchange(heard, client("packets_received")) != client("packets_received")) {
        asked = client("loss_timeouts");
      }
      return client("loss_timeouts") >= asked + 2 && client("ended") == 0;
    });
  }

  void ExpectUndisturbed() {
    ExpectOutcomes(kCalls);
    ExpectHandlerRuns(kCalls);
    EXPECT_EQ(client("reconnects"), 0U);
  }

  void ExpectEachCallUnavailable() {
    ExpectOutcomes(0, kCalls);
    EXPECT_EQ(client("may_have_run"), RunBeforeFault());
  }

  // After the server has lost the session, only calls that cannot have run may be sent again.
  void ExpectOnlyUnfinishedRequestsResent() {
    ExpectOutcomes(kCalls - RunBeforeFault(), RunBeforeFault());
    EXPECT_EQ(client("may_have_run"), RunBeforeFault());
    EXPECT_GT(client("reconnects"), 0U);
  }

  void ExpectSessionWorksAgain() {
    const uint64_t succeeded = client("succeeded"), unavailable = client("unavailable");
    client_->RepeatCalls();
    ExpectOutcomes(succeeded + kCalls, unavailable);
  }

  bool ServerHoldsNothing() const {
    return server("server_sessions") == 0 && server("reassembly_bytes") == 0 &&
           server("retained_bytes") == 0 && server("active_handlers") == 0 &&
           server("buffers_in_use") == 0;
  }
};

TEST_P(TransferTest, ShortPartitionFailsNothing) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer());
  network_->Partition();
  network_->Unthrottle();
  ASSERT_TRUE(ClientNoticesSilence());
  EXPECT_GT(network_->DroppedTowards(Host::kServer), 0U);
  network_->Heal();
  ExpectUndisturbed();
}

TEST_P(TransferTest, LongPartitionFailsEachCallOnce) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer(kShort));
  network_->Partition();
  network_->Unthrottle();
  ExpectEachCallUnavailable();
  network_->Heal();
  ExpectSessionWorksAgain();
  ExpectHandlerRuns(RunBeforeFault() + kCalls);
}

TEST_P(TransferTest, CrossesASmallMtuHop) {
  network_->LimitMtu(kSmallMtu);
  StartServer();
  StartClient(LargeCalls());
  ExpectUndisturbed();
  EXPECT_LE(client("packet_bytes"), kSmallMtu - kIpAndUdpBytes);
}

TEST_P(TransferTest, ShrinksPacketsWhenASmallMtuHopAppears) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer());
  ASSERT_TRUE(Await([&] { return client("packet_bytes") == kFullPacket; }));
  network_->LimitMtu(kSmallMtu);
  network_->Unthrottle();
  ExpectUndisturbed();
  EXPECT_LE(client("packet_bytes"), kSmallMtu - kIpAndUdpBytes);
}

TEST_P(TransferTest, KilledServerFailsEachCallOnce) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer(kShort));
  Kill(server_);
  network_->Unthrottle();
  ExpectEachCallUnavailable();
  StartServer();
  ExpectSessionWorksAgain();
  ExpectHandlerRuns(kCalls);
}

TEST_P(TransferTest, ServerRestartedWithinPeerTimeoutRunsNothingTwice) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer());
  // This keeps the client from hearing that the port is closed in between.
  network_->Partition();
  Kill(server_);
  network_->Unthrottle();
  StartServer();
  network_->Heal();
  ExpectOnlyUnfinishedRequestsResent();
  ExpectSessionWorksAgain();
  ExpectHandlerRuns(2 * kCalls - RunBeforeFault());
}

TEST_P(TransferTest, KilledServersHostEndsTheCallsWithoutATimeout) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer());
  Kill(server_);
  network_->Unthrottle();
  ASSERT_TRUE(Await([&] { return client("unavailable") == kCalls; }));
  EXPECT_EQ(client("may_have_run"), RunBeforeFault());
}

TEST_P(TransferTest, KilledClientLeavesNothingOnTheServer) {
  StartServer(kShort, kShort);
  ASSERT_TRUE(ReachMidTransfer());
  ASSERT_GE(server(InReply() ? "retained_bytes" : "reassembly_bytes"), kCalls * kLarge);
  Kill(client_);
  network_->Unthrottle();
  ASSERT_TRUE(Await([&] { return ServerHoldsNothing(); }));
  StartClient(LargeCalls());
  ExpectOutcomes(kCalls);
  ExpectHandlerRuns(RunBeforeFault() + kCalls);
}

TEST_P(TransferTest, ShortStopOfTheServerFailsNothing) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer());
  server_->Signal(SIGSTOP);
  network_->Unthrottle();
  ASSERT_TRUE(ClientNoticesSilence());
  server_->Signal(SIGCONT);
  ExpectUndisturbed();
}

TEST_P(TransferTest, StoppedClientDoesNotBlameTheServer) {
  StartServer();
  ASSERT_TRUE(ReachMidTransfer(kShort));
  // With no answers waiting for it, the client wakes to more than its peer_timeout of silence.
  client_->Signal(SIGSTOP);
  network_->Partition();
  network_->Unthrottle();
  const Instant wake = Instant::clock::now() + kShort + 200ms;
  ASSERT_TRUE(Await([&] { return Instant::clock::now() >= wake; }));
  network_->Heal();
  ASSERT_EQ(client("ended"), 0U);
  client_->Signal(SIGCONT);
  ExpectUndisturbed();
}

TEST_P(TransferTest, ClientStoppedPastItsLeaseReconnects) {
  StartServer(kLong, kShort);
  ASSERT_TRUE(ReachMidTransfer());
  client_->Signal(SIGSTOP);
  network_->Unthrottle();
  ASSERT_TRUE(Await([&] { return ServerHoldsNothing(); }));
  client_->Signal(SIGCONT);
  ExpectOnlyUnfinishedRequestsResent();
  ExpectSessionWorksAgain();
  ExpectHandlerRuns(2 * kCalls);
}

INSTANTIATE_TEST_SUITE_P(, TransferTest, ::testing::Values(Phase::kRequest, Phase::kReply),
                         [](const auto& test) {
                           return test.param == Phase::kRequest ? "InRequest" : "InReply";
                         });

}  // namespace
}  // namespace flit::testing
