// Keys that are added and removed while sessions use them.
#include <fstream>

#include "tests/rpc/security/keyed_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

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

}  // namespace
}  // namespace flit::testing
