// Calls on Soft-RoCE's datagrams: their copies, and the faults that only verbs has.

#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "flit/tests/rpc/support.h"
#include "tests/transport/verbs/guest.h"

namespace flit::testing {
namespace {

class VerbsCalls : public ::testing::Test {
 protected:
  void SetUp() override {
    StartServer("10.9.0.1:0");
    session_ = client_.Connect(server_->address());
  }

  // No timeout ever ends a wait. A guest looks congested, so its rate has a high floor.
  static Endpoint Create(const std::shared_ptr<Tap>& tap, const std::string& listen) {
    return Must(Endpoint::Create({.transport = TransportChoice(tap),
                                  .listen = listen,
                                  .default_timeout = std::chrono::hours(1),
                                  .peer_timeout = std::chrono::hours(1),
                                  .congestion = {.min_bits_per_s = 50e6},
                                  .rdma = {.enabled = false}}));
  }

  void StartServer(const std::string& address) {
    server_.reset();
    server_ = Create(server_tap_, address);
    server_->Handle(kEcho, Echo);
  }

  bool RunUntil(const std::function<bool()>& condition) {
    const Instant give_up = Instant::clock::now() + std::chrono::minutes(2);
    while (!condition()) {
      if (Instant::clock::now() > give_up) return false;
      const bool worked = client_.Poll();
      if (!server_->Poll() && !worked) std::this_thread::yield();
    }
    return true;
  }

  Outcome Finish(const Outcome& call) {
    EXPECT_TRUE(RunUntil([&] { return call.done(); }));
    return call;
  }

  std::shared_ptr<Tap> server_tap_ = std::make_shared<Tap>();
  std::shared_ptr<Tap> client_tap_ = std::make_shared<Tap>();
  std::optional<Endpoint> server_;
  Endpoint client_ = Create(client_tap_, "");
  Session session_;
};

TEST_F(VerbsCalls, LargeMessageIsSentWithNoCopyInEitherDirection) {
  constexpr size_t kSize = 2 << 20;
  const Outcome call = Finish(Start(session_, kEcho, Pattern(client_, kSize, 1)));
  ASSERT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(HasPattern(call.reply(), 1));
  EXPECT_EQ(call.reply().size(), kSize);
  EXPECT_EQ(client_.stats().tx_bytes_copied, 0U);
  EXPECT_EQ(server_->stats().tx_bytes_copied, 0U);
}

TEST_F(VerbsCalls, PastTheMemlockLimitPayloadsAreCopiedAndAWarningSaysWhy) {
  // Root is exempt from the limit. Soft-RoCE sends only for the user who opened it, so reopen it.
  ASSERT_EQ(seteuid(65534), 0);
  const std::shared_ptr<void> restore(nullptr, [](void*) { EXPECT_EQ(seteuid(0), 0); });
  server_tap_ = std::make_shared<Tap>();
  StartServer("10.9.0.1:0");
  std::string log;
  Endpoint limited =
      Must(Endpoint::Create({.transport = TransportChoice(server_tap_),
                             .default_timeout = std::chrono::hours(1),
                             .peer_timeout = std::chrono::hours(1),
                             .log = [&](LogLevel, std::string_view line) { log += line; }}));
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
  const rlimit low = {64 << 10, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  MsgBuf request = Pattern(limited, 256 << 10, 3);
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &usual), 0);

  Session session = limited.Connect(server_->address());
  const Outcome call = Start(session, kEcho, std::move(request));
  ASSERT_TRUE(RunUntil([&] { return limited.Poll(), call.done() && !log.empty(); }));
  ASSERT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(HasPattern(call.reply(), 3));
  EXPECT_GE(limited.stats().tx_bytes_copied, 256U << 10);
  EXPECT_THAT(log, ::testing::HasSubstr("memlock"));
}

TEST_F(VerbsCalls, TransferSurvivesErrorsAtBothEndsAndAPortFlap) {
  const Outcome call = Start(session_, kEcho, Pattern(client_, 2 << 20, 2));
  const auto await_progress = [&] {
    const uint64_t goal = server_->stats().packets_received + 200;
    ASSERT_TRUE(RunUntil([&] { return server_->stats().packets_received >= goal; }));
  };
  await_progress();
  ForceErrorState(*client_tap_->latest);
  await_progress();
  ForceErrorState(*server_tap_->latest);
  await_progress();
  Ip("link set eth0 down");
  EXPECT_TRUE(RunUntil([&, drops = client_.stats().drops.device_send] {
    return client_.stats().drops.device_send > drops;
  }));
  Ip("link set eth0 up");

  ASSERT_EQ(Finish(call).status(), absl::OkStatus());
  EXPECT_TRUE(HasPattern(call.reply(), 2));
  EXPECT_GE(client_tap_->latest->restarts(), 1U);
  EXPECT_GE(server_tap_->latest->restarts(), 1U);
  EXPECT_EQ(server_->stats().handler_runs, 1U);
  EXPECT_EQ(session_.stats().reconnects, 0U);
}

TEST_F(VerbsCalls, ServerThatDiedWithoutAWordIsReachedAgain) {
  ASSERT_EQ(Finish(Start(session_, kEcho, {})).status(), absl::OkStatus());
  ForceErrorState(*server_tap_->latest);  // This keeps its Reset from being sent.
  StartServer(std::string(server_->address()));
  // If the restart has taken half a second, the session checks first, and so spares the call.
  EXPECT_THAT(Finish(Start(session_, kEcho, {})).status(),
              ::testing::AnyOf(MayHaveRunWith(absl::StatusCode::kUnavailable, "restarted"),
                               absl::OkStatus()));
  EXPECT_EQ(Finish(Start(session_, kEcho, client_.Copy("back"))).text(), "back");
}

TEST_F(VerbsCalls, HandlerSeesTheAddressFromWhichItsPeerAsked) {
  server_->Handle(2, [](Request request) {
    MsgBuf address = request.Copy(request.peer().address);
    std::move(request).Reply(std::move(address));
  });
  const std::string own = client_.address();
  EXPECT_EQ(Finish(Start(session_, 2, {})).text(), "10.9.0.1" + own.substr(own.rfind(':')));
}

}  // namespace
}  // namespace flit::testing
