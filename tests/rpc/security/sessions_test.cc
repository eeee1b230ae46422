// Opening sessions with keys.
#include "tests/rpc/security/keyed_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

TEST_F(Keyed, WrongKeyAndNoKeyFailAuthenticationSoon) {
  const Instant start = network_.Now();
  EXPECT_THAT(
      CallWith(KeysNumbered({2})),
      DidNotRun(StatusCode::kUnauthenticated, "authentication failed: server:1 accepts none"));
  EXPECT_THAT(CallWith({}), DidNotRun(StatusCode::kUnauthenticated,
                                      "authentication failed: server:1 requires a key"));
  EXPECT_THAT(CallWith(Keyring()), DidNotRun(StatusCode::kUnauthenticated, "keyring is empty"));
  EXPECT_THAT(CallWith(KeysNumbered({2}), {.timeout = 10ms}),
              DidNotRun(StatusCode::kDeadlineExceeded, "authentication failed"));
  EXPECT_LT(network_.Now() - start, 500ms);
  EXPECT_EQ(server_->stats().server_sessions, 1);
  EXPECT_EQ(server_->stats().handler_runs, 1);
}

TEST_F(Keyed, ClientNeverFallsBackToAServerWithoutKeys) {
  StartServer();
  EXPECT_THAT(CallWith(client_keys_), DidNotRun(StatusCode::kUnauthenticated, "has no keys"));

  // Someone clears the feature bit of each hello, and so gets a plain welcome for the client.
  std::vector<Captured> hellos;
  network_.SetFilter([&](const sim::Datagram& datagram) {
    if (TypeOf(datagram.bytes) != PacketType::kHello) return true;
    hellos.push_back(
        {std::string(datagram.from), "server:1", {datagram.bytes.begin(), datagram.bytes.end()}});
    hellos.back().bytes[sizeof(wire::Header) + sizeof(wire::FrameHeader)] = std::byte{0};
    return false;
  });
  Endpoint& victim = AddClient({.keys = client_keys_});
  Session session = victim.Connect("server:1");
  const Outcome call = Start(session, kEcho, {});
  while (!call.done()) {
    for (const Captured& hello : std::exchange(hellos, {})) Inject(hello);
    network_.RunFor(1ms);
  }
  network_.SetFilter(nullptr);
  EXPECT_GT(victim.stats().drops.unauthenticated, 0);
  EXPECT_THAT(call.status(), DidNotRun(StatusCode::kUnavailable, ""));
  EXPECT_EQ(server_->stats().handler_runs, 0);
}

TEST_F(Keyed, ClientTriesItsKeysFromTheNewestAndHandlersSeeTheServersNameForIt) {
  std::array<std::byte, Keyring::kKeyBytes> third{std::byte{3}};
  ASSERT_EQ(server_keys_.Add("alice", third), absl::OkStatus());
  Session session =
      AddClient({.keys = KeysNumbered({1, 3, 4, 5, 6, 7, 8, 9, 10})}).Connect("server:1");
  EXPECT_EQ(WhoAmI(session), "alice");
  EXPECT_EQ(session.stats().key, "k3");
}

TEST_F(Keyed, RestartedServerIsNoticedWithoutWaitingForThePeerTimeout) {
  const Outcome call = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == 1);
  server_host_.Crash();
  StartKeyedServer();
  const Instant restart = network_.Now();
  SIM_AWAIT(call.done());
  EXPECT_LT(network_.Now() - restart, 10ms);
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kUnavailable, "no longer has the session"));
  EXPECT_EQ(WhoAmI(session_), "k1");
  EXPECT_EQ(server_->stats().server_sessions, 1);
}

TEST_F(Keyed, TagFitsInsideThePathsLargestPacket) {
  ASSERT_EQ(network_.SetFaults({.path_mtu = 1472}), absl::OkStatus());
  for (size_t size = 1100; size < 1500; ++size) {
    ASSERT_TRUE(HasPattern(Must(session_.CallBlocking(kEcho, Pattern(*client_, size, 1))), 1));
  }
  EXPECT_TRUE(HasPattern(Must(session_.CallBlocking(kEcho, Pattern(*client_, 1 << 20, 2))), 2));
  EXPECT_EQ(session_.stats().packet_bytes, 1472);
  EXPECT_EQ(session_.stats().retransmits, 0);
}

}  // namespace
}  // namespace flit::testing
