// Calls on kernel UDP through firewalls, NAT, narrow links and dead neighbours.
#include "absl/strings/str_cat.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/transport/real_pair.h"

namespace flit::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using namespace std::chrono_literals;

class Paths : public RealPair {
 protected:
  static void Drop(const std::string& packets) { Filter(packets + " drop"); }
  static void Filter(const std::string& rule) {
    ASSERT_TRUE(
        Shell("nft 'flush ruleset; add table inet t;"
              "add chain inet t c { type filter hook input priority 0; };"
              "add rule inet t c " +
              rule + "'"));
  }

  void TearDown() override {
    if (!IsSkipped()) Shell("nft flush ruleset");
  }
};

// A bridge does this: it passes an offloaded run whatever the size of its packets.
TEST_F(Paths, NarrowLinkThatPassesWholeRunsIsFound) {
  Drop("meta length 1401-1500");
  server_ = Open("127.0.0.1:0");
  client_ = Open("");
  Session session = client_->Connect(server_->address());
  for (const size_t size : {100'000, 1380, 1400, 3000})
    EXPECT_EQ(EchoOn(session, size), absl::OkStatus()) << size;
  EXPECT_LE(session.stats().packet_bytes, 1372U);
}

TEST_F(Paths, OffloadIsGivenUpWhereItsRunsVanishInEitherDirection) {
  for (const std::string direction : {"dport", "sport"}) {
    Drop("udp " + direction + " 7001 meta length gt 1500");
    server_.reset();
    server_ = Open("127.0.0.1:7001");
    client_ = Open("");
    log_.clear();
    Session session = client_->Connect(server_->address());
    for (int i = 0; i < 20 && log_.empty(); ++i)
      ASSERT_EQ(EchoOn(session, 1 << 20), absl::OkStatus());
    EXPECT_THAT(log_, Contains(HasSubstr("drops segmentation-offloaded packets")));
    const uint64_t before = session.stats().retransmits;
    EXPECT_EQ(EchoOn(session, 1 << 20), absl::OkStatus());
    EXPECT_EQ(session.stats().retransmits, before) << direction;
  }
}

// The filter drops what the host leaves uncut, as it does once the device takes larger messages.
TEST_F(Paths, FullRunsAreSentOnlyWhereTheHostCutsThem) {
  Drop("meta length gt 1500");
  for (const std::string limit : {"131072", "65536"}) {
    ASSERT_TRUE(Shell("ip link set lo gso_max_size " + limit));
    server_.reset();
    server_ = Open("[::1]:7001");
    client_ = Open("");
    log_.clear();
    Session session = client_->Connect(server_->address());
    for (int i = 0; i < 20 && log_.empty(); ++i)
      ASSERT_EQ(EchoOn(session, 1 << 20), absl::OkStatus());
    EXPECT_EQ(session.stats().packet_bytes, 1424U);
    const uint64_t before = session.stats().retransmits;
    for (int i = 0; i < 4; ++i) EXPECT_EQ(EchoOn(session, 1 << 20), absl::OkStatus());
    EXPECT_EQ(session.stats().retransmits, before) << limit;
  }
}

// Linux cuts a run only after this filter has seen it.
TEST_F(Paths, FullRunsAreGivenUpWhereTheyVanishToo) {
  ASSERT_TRUE(
      Shell("nft 'add table netdev t; add chain netdev t c { type filter hook egress device lo "
            "priority 0; };"
            "add rule netdev t c meta length gt 1520 drop'"));
  server_ = Open("127.0.0.1:7001");
  client_ = Open("");
  Session session = client_->Connect(server_->address());
  int clean_calls = 0;
  for (int i = 0; i < 200 && clean_calls < 5; ++i) {
    const uint64_t before = session.stats().retransmits;
    ASSERT_EQ(EchoOn(session, 1 << 20), absl::OkStatus());
    clean_calls = session.stats().retransmits == before ? clean_calls + 1 : 0;
  }
  EXPECT_EQ(clean_calls, 5);
}

TEST_F(Paths, AClosedPortFailsItsCallsAndNoOthers) {
  for (const std::string host : {"127.0.0.1", "[::1]"}) {
    server_ = Open(host + ":7001");
    client_ = Open("", {.default_timeout = kForever, .peer_timeout = 1h});
    Session dead = client_->Connect(host + ":7002");
    Session live = client_->Connect(server_->address());
    const Outcome doomed = Start(dead, kEcho, {});
    while (!doomed.done()) ASSERT_EQ(EchoOn(live, 10), absl::OkStatus());
    EXPECT_THAT(doomed.status(), DidNotRun(absl::StatusCode::kUnavailable, "nothing listens"));
    // Each error fails the socket's next system call, whichever peer that is for.
    for (int i = 0; i < 100; ++i) {
      dead.Call(kEcho, {}, nullptr);
      ASSERT_EQ(EchoOn(live, 10), absl::OkStatus());
    }
    EXPECT_EQ(client_->stats().drops.device_send, 0U);
  }
}

TEST_F(Paths, AnIcmpErrorEndsASessionOnlyIfItHasNoKeys) {
  for (const bool keyed : {false, true}) {
    const EndpointOptions options = {.keys = keyed ? KeyChoice(KeysNumbered({1})) : KeyChoice(),
                                     .default_timeout = kForever,
                                     .peer_timeout = 1h};
    server_.reset();
    server_ = Open("127.0.0.1:7001", options);
    client_ = Open("", options);
    Session session = client_->Connect(server_->address());
    ASSERT_EQ(EchoOn(session, 10), absl::OkStatus());
    Filter("udp dport 7001 reject");
    EXPECT_THAT(EchoOn(session, 10),
                MayHaveRunWith(absl::StatusCode::kUnavailable, "nothing listens"));
    EXPECT_EQ(session.state(), SessionState::kUnreachable);
    ASSERT_TRUE(Shell("nft flush ruleset"));
    while (!EchoOn(session, 10).ok()) continue;
    EXPECT_EQ(session.stats().reconnects, keyed ? 0U : 1U);
  }
}

TEST_F(Paths, RandomLossLeavesOffloadAndThePacketSizeAlone) {
  server_ = Open("127.0.0.1:0");
  client_ = Open("", {.inject_loss = 0.03});
  Session session = client_->Connect(server_->address());
  EXPECT_EQ(EchoOn(session, 16 << 20), absl::OkStatus());
  EXPECT_THAT(log_, ::testing::IsEmpty());
  EXPECT_GT(session.stats().packet_bytes, 1400U);
}

TEST_F(Paths, ServerOnEveryAddressAnswersFromTheOneThatWasCalled) {
  ASSERT_TRUE(Shell("for host in 1 2 3; do ip address add fd00::$host/128 dev lo nodad; done"));
  struct Case {
    std::string listen, client, called, wrong_source;
  };
  for (const auto& [listen, client, called, wrong_source] :
       std::vector<Case>{{"0.0.0.0", "127.0.0.1", "127.0.0.2", "ip saddr != 127.0.0.2"},
                         {"[::]", "127.0.0.1", "127.0.0.2", "ip saddr != 127.0.0.2"},
                         {"[::]", "[fd00::1]", "[fd00::2]", "ip6 saddr != fd00::2"},
                         {"[::]", "[fd00::1]", "[fd00::3]", "ip6 saddr != fd00::3"}}) {
    Drop("udp sport 7002 " + wrong_source);
    if (!server_ || !server_->address().starts_with(listen)) {
      server_.reset();
      server_ = Open(listen + ":7002");
    }
    client_ = Open(client + ":0");
    Session session = client_->Connect(called + ":7002");
    for (const size_t size : {10, 100'000})
      EXPECT_EQ(EchoOn(session, size), absl::OkStatus()) << called;
  }
}

// A wildcard stands for both loopback addresses, as "localhost" does on most machines.
TEST_F(Paths, EveryAddressOfANameIsTriedAndNamed) {
  server_ = Open("[::1]:7003");
  client_ = Open("", {.peer_timeout = 200ms});
  Session session = client_->Connect("0.0.0.0:7003");
  EXPECT_EQ(EchoOn(session, 10), absl::OkStatus());
  Session nobody = client_->Connect("0.0.0.0:7004");
  EXPECT_THAT(EchoOn(nobody, 10),
              DidNotRun(absl::StatusCode::kUnavailable, "(tried 127.0.0.1:7004,[::1]:7004)"));

  // Nor does one address's refusal speak for the other.
  Endpoint closing = Open("127.0.0.1:7003");
  closing.BeginShutdown();
  Session patient = client_->Connect("0.0.0.0:7003");
  const Outcome call = Start(patient, kEcho, {});
  while (!call.done()) client_->Poll(), closing.Poll(), server_->Poll();
  EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Paths, ClientFindsARestartedServerBehindAStaleNatEntry) {
  const auto start_server_at = [&](const std::string& port) {
    server_.reset();
    server_ = Open("127.0.0.1:" + port);
    return Shell(
        "nft 'add table ip n;"
        "add chain ip n c { type nat hook output priority -100; }; flush chain ip n c;"
        "add rule ip n c udp dport 7005 dnat to 127.0.0.1:" +
        port + "'");
  };
  ASSERT_TRUE(start_server_at("7006"));
  client_ = Open("", {.peer_timeout = 300ms});
  Session session = client_->Connect("127.0.0.1:7005");
  ASSERT_EQ(EchoOn(session, 10), absl::OkStatus());
  for (const char* port : {"7007", "7008"}) {
    ASSERT_TRUE(start_server_at(port));
    const Outcome call = Start(session, kEcho, {}, {.timeout = 1min, .wait_for_ready = true});
    while (!call.done()) client_->RunOnce(1ms), server_->Poll();
    ASSERT_EQ(call.status(), absl::OkStatus());
    EXPECT_EQ(EchoOn(session, 100'000), absl::OkStatus());
  }
}

TEST_F(Paths, PacketsThatWaitForArpHoldUpNoOtherSession) {
  // The kernel asks for an hour before it gives the packets up.
  ASSERT_TRUE(
      Shell("ip link add near type veth peer name far; ip link set far up;"
            "ip address add 10.77.0.1/16 dev near; ip link set near up;"
            "echo 3600000 >/proc/sys/net/ipv4/neigh/near/retrans_time_ms"));
  server_ = Open("127.0.0.1:0");
  client_ = Open("");
  Session live = client_->Connect(server_->address());
  ASSERT_EQ(EchoOn(live, 10), absl::OkStatus());
  std::vector<Session> dead;
  for (int i = 0; i < 2000; ++i)
    dead.push_back(client_->Connect(absl::StrCat("10.77.1.", 1 + i % 20, ":7")));
  for (int i = 0; i < 100; ++i) ASSERT_EQ(EchoOn(live, 100'000), absl::OkStatus());
  EXPECT_EQ(live.stats().reconnects, 0U);
  EXPECT_TRUE(absl::IsAlreadyExists(internal::UdpFactory()->Open(client_->address()).status()));
}

}  // namespace
}  // namespace flit::testing
