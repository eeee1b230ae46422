// Sessions with keys, and someone on the network who sees every packet and can send any.
#include <malloc.h>

#include "tests/rpc/security/keyed_pair.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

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

}  // namespace
}  // namespace flit::testing
