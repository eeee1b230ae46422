// Sessions with keys, and someone on the network who sees every packet and can send any.
#include <malloc.h>

#include <fstream>

#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using wire::PacketType;
using namespace std::chrono_literals;

constexpr MethodId kWhoAmI = 10;

PacketType TypeOf(std::span<const std::byte> packet) {
  return wire::Load<wire::Header>(packet.data()).type;
}

class Keyed : public SimPair {
 protected:
  void SetUp() override {
    Capture();
    StartKeyedServer();
    Open(client_, client_host_, {.keys = client_keys_});
    session_ = client_->Connect("server:1");
    ASSERT_EQ(WhoAmI(session_), "k1");
  }

  void StartKeyedServer() {
    StartServer({.keys = server_keys_});
    server_->Handle(kWhoAmI, [](Request request) {
      MsgBuf name = request.Copy(request.peer().key);
      std::move(request).Reply(std::move(name));
    });
  }

  static std::string WhoAmI(Session& session) {
    const absl::StatusOr<MsgBuf> reply = session.CallBlocking(kWhoAmI, {});
    return reply.ok() ? std::string(reply->text()) : reply.status().ToString();
  }

  absl::Status CallWith(const KeyChoice& keys, CallOptions options = {}) {
    return AddClient({.keys = keys})
        .Connect("server:1")
        .CallBlocking(kEcho, {}, std::move(options))
        .status();
  }

  Captured Latest(PacketType type) const {
    return *std::find_if(captured_.rbegin(), captured_.rend(),
                         [&](auto& each) { return TypeOf(each.bytes) == type; });
  }

  // Runs `action`, and keeps back the first packet of a type, and all after it.
  Captured Intercept(PacketType type, const std::function<void()>& action) {
    captured_.clear();
    bool seen = false;
    Capture(
        [&](const sim::Datagram& datagram) { return !(seen |= TypeOf(datagram.bytes) == type); });
    action();
    EXPECT_TRUE(network_.RunUntil([&] { return seen; }, 1s));
    network_.SetFilter([](const sim::Datagram&) { return false; });
    return Latest(type);
  }

  // Each bit flipped, each length short of the whole, and a byte too many.
  void InjectEveryCorruption(const Captured& genuine) {
    const auto inject = [&](const auto& change) {
      Captured forged = genuine;
      change(forged.bytes);
      Inject(forged);
      network_.RunFor(200ns);
    };
    for (size_t bit = 0; bit < 8 * genuine.bytes.size(); ++bit) {
      inject([&](auto& bytes) { bytes[bit / 8] ^= std::byte(1 << bit % 8); });
    }
    for (size_t size = 1; size <= genuine.bytes.size() + 1; ++size) {
      if (size != genuine.bytes.size()) inject([&](auto& bytes) { bytes.resize(size); });
    }
  }

  template <typename Header>
  static std::vector<std::byte> BytesOf(const Header& header) {
    const auto bytes = std::as_bytes(std::span(&header, 1));
    return {bytes.begin(), bytes.end()};
  }

  const Keyring server_keys_ = KeysNumbered({1});
  const Keyring client_keys_ = KeysNumbered({1});
};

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

TEST_F(Keyed, NoCorruptionOfARequestOrReplyIsAccepted) {
  Outcome call;
  const Captured request = Intercept(
      PacketType::kClientData, [&] { call = Start(session_, kEcho, client_->Copy("intact")); });
  InjectEveryCorruption(request);
  EXPECT_EQ(server_->stats().handler_runs, 1);
  EXPECT_EQ(server_->stats().server_sessions, 1);
  EXPECT_GT(server_->stats().drops.unauthenticated, 8 * (request.bytes.size() - 16));

  const Captured reply = Intercept(PacketType::kServerData, [&] { Inject(request); });
  EXPECT_EQ(server_->stats().handler_runs, 2);
  InjectEveryCorruption(reply);
  EXPECT_FALSE(call.done());
  Inject(reply);
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.text(), "intact");
  EXPECT_EQ(session_.stats().reconnects, 0);
}

TEST_F(Keyed, NoCorruptionOfAHandshakeOpensASession) {
  Session session;
  const Captured cookie =
      Intercept(PacketType::kCookie, [&] { session = client_->Connect("server:1"); });
  const Captured hello = Intercept(PacketType::kHello, [&] { Inject(cookie); });
  InjectEveryCorruption(hello);
  EXPECT_EQ(server_->stats().server_sessions, 1);

  const Captured welcome = Intercept(PacketType::kWelcome, [&] { Inject(hello); });
  // Its header only finds the handshake, and its frame's flags mean nothing.
  for (size_t bit = 8 * (sizeof(wire::Header) + 2); bit < 8 * welcome.bytes.size(); ++bit) {
    Captured forged = welcome;
    forged.bytes[bit / 8] ^= std::byte(1 << bit % 8);
    Inject(forged);
    network_.RunFor(200ns);
  }
  EXPECT_EQ(session.state(), SessionState::kConnecting);
  network_.SetFilter(nullptr);
  Inject(welcome);
  EXPECT_EQ(WhoAmI(session), "k1");
}

TEST_F(Keyed, NoCorruptionOfACloseOrResetEndsASession) {
  const Captured close = Intercept(PacketType::kClientClose, [&] { session_ = {}; });
  InjectEveryCorruption(close);
  EXPECT_EQ(server_->stats().server_sessions, 1);
  Inject(close);
  SIM_AWAIT(server_->stats().server_sessions == 0);

  network_.SetFilter(nullptr);
  session_ = client_->Connect("server:1");
  ASSERT_EQ(WhoAmI(session_), "k1");
  const Captured reset = Intercept(PacketType::kReset, [&] { server_.reset(); });
  InjectEveryCorruption(reset);
  EXPECT_EQ(session_.stats().reconnects, 0);
  Inject(reset);
  SIM_AWAIT(session_.stats().reconnects == 1);
}

TEST_F(Keyed, ForgedResetClosesNothingEvenWhileTheServerIsPaused) {
  const Outcome call = Start(session_, kHold, client_->Copy("kept"));
  SIM_AWAIT(held_.size() == 1);
  const Captured up = Latest(PacketType::kClientData), down = Latest(PacketType::kServerData);
  const auto retyped = [](const Captured& packet, PacketType type) {
    auto header = wire::Load<wire::Header>(packet.bytes.data());
    header.type = type;
    header.flags = 0;
    return Captured{packet.from, packet.to, BytesOf(header)};
  };
  for (int i = 0; i < 300; ++i) {
    if (i == 100) server_host_.Pause(1s);
    Inject(retyped(down, PacketType::kReset));
    Inject(retyped(up, PacketType::kClientClose));
    network_.RunFor(10ms);
  }
  Echo(std::move(held_[0]));
  server_->Poll();
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.text(), "kept");
  EXPECT_EQ(session_.stats().reconnects, 0);
  EXPECT_EQ(server_->stats().server_sessions, 1);
}

TEST_F(Keyed, AnotherServerWithTheKeyCannotBeMadeToVouchForAForgedReset) {
  std::optional<Endpoint> sibling;
  Open(sibling, server_host_, {.listen = "server:2", .keys = server_keys_});
  const Outcome call = Start(session_, kHold, client_->Copy("kept"));
  SIM_AWAIT(held_.size() == 1);
  network_.RunFor(1ms);
  const Captured down = Latest(PacketType::kServerData);
  auto reset = wire::Load<wire::Header>(down.bytes.data());
  reset.type = PacketType::kReset;
  reset.flags = 0;

  // The real server is silent, and the client's hellos and their answers are passed between them.
  captured_.clear();
  Capture([](const sim::Datagram&) { return false; });
  for (int i = 0; i < 200; ++i) {
    Inject({down.from, down.to, BytesOf(reset)});
    network_.RunFor(100us);
    for (const Captured& packet : std::exchange(captured_, {})) {
      if (TypeOf(packet.bytes) == PacketType::kHello)
        Inject({packet.from, "server:2", packet.bytes});
      if (packet.from == "server:2") Inject({"server:1", packet.to, packet.bytes});
    }
  }
  EXPECT_GT(sibling->stats().packets_received, 2);
  network_.SetFilter(nullptr);
  Echo(std::move(held_[0]));
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.text(), "kept");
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

TEST_F(Keyed, ForgedRefusalsAndCookiesDoNotKeepAClientOut) {
  Endpoint& victim = AddClient({.keys = client_keys_});
  Session session;
  const Captured cookie =
      Intercept(PacketType::kCookie, [&] { session = victim.Connect("server:1"); });
  const Outcome call = Start(session, kEcho, victim.Copy("in"));
  const Captured welcome = Intercept(PacketType::kWelcome, [&] { Inject(cookie); });
  auto header = wire::Load<wire::Header>(cookie.bytes.data());
  for (uint8_t reason = 1; reason <= 7; ++reason) {
    header.flags = reason;
    ++header.number;
    for (const PacketType type : {PacketType::kCookie, PacketType::kRefuse}) {
      header.type = type;
      Inject({cookie.from, cookie.to, BytesOf(header)});
      network_.RunFor(10us);
    }
  }
  network_.SetFilter(nullptr);
  Inject(welcome);
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.text(), "in");
}

TEST_F(Keyed, ReplayedPacketOrWholeSessionRunsNothing) {
  ASSERT_TRUE(session_.CallBlocking(kEcho, Pattern(*client_, 20'000, 1)).ok());
  const std::vector<Captured> recording = captured_;
  const auto replay = [&] {
    for (const Captured& packet : recording) {
      Inject(packet);
      network_.RunFor(20us);
    }
  };
  replay();
  EXPECT_EQ(server_->stats().handler_runs, 2);
  EXPECT_GT(server_->stats().drops.duplicate, 5);
  EXPECT_GT(client_->stats().drops.duplicate, 5);

  session_ = {};
  SIM_AWAIT(server_->stats().server_sessions == 0);
  for (int i = 0; i < 3; ++i) replay();
  EXPECT_EQ(server_->stats().handler_runs, 2);
  EXPECT_EQ(server_->stats().server_sessions, 1) << "which nobody has the keys of";
  network_.RunFor(100s);
  replay();
  EXPECT_EQ(server_->stats().server_sessions, 0) << "its cookie has expired";

  StartKeyedServer();
  replay();
  EXPECT_EQ(server_->stats().handler_runs + server_->stats().server_sessions, 0);
}

TEST_F(Keyed, ReflectedPacketsAreNotAccepted) {
  // An endpoint that calls itself has both directions' keys, under one token and one index.
  StartKeyedServer();
  captured_.clear();
  Session to_self = server_->Connect("server:1");
  ASSERT_TRUE(to_self.CallBlocking(kEcho, Pattern(*server_, 100, 1)).ok());
  const EndpointStats before = server_->stats();
  for (const auto& [type, opposite] : {std::pair{PacketType::kClientData, PacketType::kServerData},
                                       {PacketType::kServerData, PacketType::kClientData}}) {
    Captured reflected = Latest(type);
    reflected.bytes[offsetof(wire::Header, type)] = std::byte(opposite);
    Inject(reflected);
    network_.RunFor(1us);
  }
  EXPECT_EQ(server_->stats().drops.unauthenticated, before.drops.unauthenticated + 2);
  EXPECT_EQ(server_->stats().handler_runs, before.handler_runs);
}

TEST_F(Keyed, CaptureHoldsNoPayloadMethodOrError) {
  constexpr std::string_view kSecret = "s3cr3t!!";
  constexpr MethodId kSpelled = 0x21743372;  // "r3t!"
  server_->Handle(kSpelled,
                  [&](Request r) { std::move(r).Fail(absl::AbortedError(std::string(kSecret))); });
  const auto leaks = [&] {
    captured_.clear();
    std::string text;
    for (const size_t copies : {1, 100, 300, 20'000}) {
      while (text.size() < copies * kSecret.size()) text += kSecret;
      const Message message(client_->Copy(kSecret), client_->Copy(text).Share());
      EXPECT_EQ(Must(session_.CallBlocking(kEcho, message)).size(), message.size());
    }
    EXPECT_FALSE(session_.CallBlocking(kSpelled, {}).ok());
    return std::ranges::count_if(captured_, [&](const Captured& packet) {
      const std::string_view bytes(reinterpret_cast<const char*>(packet.bytes.data()),
                                   packet.bytes.size());
      // With the method's id comes the call's default timeout.
      return bytes.find(kSecret) != bytes.npos || bytes.find("r3t!\xf9\x02\x95") != bytes.npos;
    });
  };
  EXPECT_EQ(leaks(), 0);
  Boot();
  EXPECT_GT(leaks(), 80) << "the search finds what is there";
}

TEST_F(Keyed, FloodOfHandshakesLeavesMemoryFlatAndSessionsServed) {
  // With a valid cookie, and the id of a real key.
  const Captured genuine = Latest(PacketType::kHello);
  network_.SetFilter(nullptr);
  const auto flood = [&](uint64_t count) {
    for (uint64_t i = 1; i <= count; ++i) {
      Captured forged = genuine;
      const std::array<size_t, 4> places = {8, 72, 80, 100};  // Nonce, key id, filter, message.
      wire::Store(&forged.bytes[places[i % 4]], i);
      Inject(forged);
      if (i % 1000 != 0) continue;
      ASSERT_EQ(WhoAmI(session_), "k1");
    }
  };
  flood(10'000);
  const size_t before = mallinfo2().uordblks;
  flood(200'000);
  EXPECT_LT(mallinfo2().uordblks, before + 200'000);
  EXPECT_EQ(server_->stats().server_sessions, 1);
  EXPECT_GT(server_->stats().drops.unauthenticated, 150'000);
}

TEST_F(Keyed, RemovingAKeyAtTheServerEndsItsSessionsAndNoOthers) {
  AddKey(server_keys_, 2);
  Session other = AddClient({.keys = KeysNumbered({2})}).Connect("server:1");
  ASSERT_EQ(WhoAmI(other), "k2");
  const Outcome call = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == 1);
  ASSERT_EQ(server_keys_.Remove("k1"), absl::OkStatus());
  SIM_AWAIT(call.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kUnavailable, "no longer has the session"));
  EXPECT_TRUE(held_[0].cancelled());
  EXPECT_THAT(WhoAmI(session_), ::testing::HasSubstr("authentication failed"));
  EXPECT_EQ(WhoAmI(other), "k2");
  EXPECT_EQ(other.stats().reconnects, 0);

  AddKey(client_keys_, 2);
  EXPECT_EQ(WhoAmI(session_), "k2");
}

TEST_F(Keyed, ClientThatMissesTheEndOfItsSessionStillLearnsWhy) {
  Intercept(PacketType::kReset, [&] {
    ASSERT_EQ(server_keys_.Remove("k1"), absl::OkStatus());
    server_->Poll();
  });
  network_.SetFilter(nullptr);
  EXPECT_THAT(WhoAmI(session_), ::testing::HasSubstr("authentication failed"));
}

TEST_F(Keyed, RemovingAKeyAtTheClientEndsItsSessions) {
  const Outcome call = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == 1);
  ASSERT_EQ(client_keys_.Remove("k1"), absl::OkStatus());
  SIM_AWAIT(call.done() && server_->stats().server_sessions == 0);
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kUnauthenticated, "k1, was removed"));
}

TEST_F(Keyed, ReloadEndsOnlyTheSessionsOfKeysThatAreGoneOrRenamed) {
  const std::string path = ::testing::TempDir() + "/reloaded";
  const std::string first = "01" + std::string(62, '0');
  std::ofstream(path) << "new " << std::string(64, 'e') << "\nk1 " << first;
  ASSERT_EQ(server_keys_.Reload(path), absl::OkStatus());
  EXPECT_EQ(WhoAmI(session_), "k1");
  EXPECT_EQ(session_.stats().reconnects, 0);

  std::ofstream(path) << "renamed " << first;
  ASSERT_EQ(server_keys_.Reload(path), absl::OkStatus());
  SIM_AWAIT(session_.stats().reconnects == 1);
  EXPECT_EQ(WhoAmI(session_), "renamed");
}

TEST_F(Keyed, RotationUnderLoadAndLossFailsNoCall) {
  network_.SetFilter(nullptr);
  ASSERT_EQ(network_.SetFaults({.loss = 0.005, .duplication = 0.01, .reordering = 0.01}),
            absl::OkStatus());
  uint64_t started = 0, completed = 0;
  bool running = true;
  const std::function<void()> call = [&] {
    const uint64_t id = ++started;
    session_.Call(kEcho, Pattern(*client_, id % 100 == 0 ? 300'000 : 32, id),
                  [&, id](absl::StatusOr<MsgBuf> reply) {
                    ASSERT_EQ(reply.status(), absl::OkStatus());
                    EXPECT_TRUE(HasPattern(*reply, id));
                    ++completed;
                    if (running) call();
                  });
  };
  for (int i = 0; i < 64; ++i) call();
  const auto step = [&] {
    const uint64_t goal = completed + 1000;
    SIM_AWAIT(completed >= goal);
  };
  client_->Poll();
  for (int key = 2; key <= 6; ++key) {
    AddKey(server_keys_, key);
    step();
    AddKey(client_keys_, key);
    step();
    EXPECT_EQ(session_.stats().key, "k" + std::to_string(key));
    for (const Keyring& keys : {server_keys_, client_keys_}) {
      ASSERT_EQ(keys.Remove("k" + std::to_string(key - 1)), absl::OkStatus());
      step();
    }
  }
  running = false;
  SIM_AWAIT(completed == started);
  EXPECT_EQ(server_->stats().handler_runs, started + 1);
}

TEST_F(Keyed, LongCallKeepsItsSessionOnTheOldKeyAndHoldsUpOthersOnlyBriefly) {
  const Outcome call = Start(session_, kHold, {}, {.timeout = kForever});
  SIM_AWAIT(held_.size() == 1);
  AddKey(server_keys_, 2);
  AddKey(client_keys_, 2);
  Duration waited = {};
  for (int i = 0; i < 2000; ++i) {
    const Instant start = network_.Now();
    ASSERT_EQ(WhoAmI(session_), "k1");
    waited += network_.Now() - start;
    network_.RunFor(10ms);
  }
  EXPECT_LT(waited, 200ms);

  // From now on some call is always in flight, unless new ones are held back.
  server_->Handle(kWhoAmI + 1, [&](Request request) -> Task<> {
    co_await server_->Sleep(10ms);
    std::move(request).Reply();
  });
  Start(session_, kWhoAmI + 1, {});
  Echo(std::move(held_[0]));
  for (int i = 0; i < 3000 && session_.stats().key != "k2"; ++i) {
    Start(session_, kWhoAmI + 1, {});
    client_->Poll();
    network_.RunFor(3ms);
  }
  EXPECT_EQ(session_.stats().key, "k2");
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_EQ(client_->stats().calls_failed, 0);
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
