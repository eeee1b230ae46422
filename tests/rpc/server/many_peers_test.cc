// What keeps a session cheap when there are many: few packets, no timers, and little kept.
#include "flit/tests/sim/sim_pair.h"
#include "flit/transport/forwarding.h"

namespace flit::testing {
namespace {

using wire::FrameType;
using namespace std::chrono_literals;

class ManyPeers : public SimPair {
 protected:
  void CountFrames(FrameType type) {
    network_.SetFilter([this, type](const sim::Datagram& datagram) {
      counted_ += Carries(datagram, type) ? 1 : 0;
      return true;
    });
  }

  int counted_ = 0;
};

TEST_F(ManyPeers, OccasionalCallerSettlesSeldomAndStillLeavesNothingBehind) {
  CountFrames(FrameType::kSettled);
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Copy("now and then")).ok());
    network_.RunFor(100ms);
  }
  EXPECT_EQ(counted_, 3);
  EXPECT_EQ(client_->stats().loss_timeouts, 0);
  EXPECT_GT(server_->stats().retained_bytes, 0);
  network_.RunFor(4s);
  EXPECT_EQ(server_->stats().retained_bytes, 0);
  EXPECT_EQ(server_->stats().buffers_in_use, 0);
}

TEST_F(ManyPeers, SessionForWhichMuchIsKeptSettlesSoon) {
  for (int round = 0; round < 3; ++round) {
    std::vector<Outcome> calls;
    for (int i = 0; i < 8; ++i) calls.push_back(Fetch(session_, 900));
    SIM_AWAIT(AllDone(calls));
    network_.RunFor(60ms);
    EXPECT_EQ(server_->stats().retained_bytes, 0);
  }
}

TEST_F(ManyPeers, PathIsProbedOnlyOnceLargerPacketsWouldBeUsed) {
  CountFrames(FrameType::kPathProbe);
  for (int i = 0; i < 200; ++i)
    ASSERT_TRUE(session_.CallBlocking(kEcho, client_->Copy("small")).ok());
  EXPECT_EQ(counted_, 0);
  EXPECT_EQ(client_->stats().packets_sent, 2 + 200) << "two hellos, and the calls";

  Session sender = client_->Connect("server:1");
  for (int i = 0; i < 20; ++i) sender.Call(kHold, Pattern(*client_, 100, i), {});
  Fetch(session_, 1000);
  network_.RunFor(10ms);
  EXPECT_GT(sender.stats().packet_bytes, wire::kBasePacket);
  EXPECT_GT(session_.stats().packet_bytes, wire::kBasePacket);
}

TEST_F(ManyPeers, RoutineSessionKeepsItsDeadlineAndItsLossTimer) {
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  for (const Duration timeout : {30us, 150us, 700us}) {
    ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
    const Instant start = network_.Now();
    EXPECT_TRUE(absl::IsDeadlineExceeded(session_.CallBlocking(kHold, {}, {timeout}).status()));
    EXPECT_NEAR((network_.Now() - start).count(), timeout.count(), 2000);
  }
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  Lose(FrameType::kCall);
  const Instant start = network_.Now();
  ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  EXPECT_LT(network_.Now() - start, 300us);
}

TEST_F(ManyPeers, SmallReplyIsPulledIfThePathNarrowsBeforeItIsResent) {
  network_.SetFilter([&](const sim::Datagram& datagram) {
    if (!Carries(datagram, FrameType::kProbe)) return !Carries(datagram, FrameType::kReply);
    Captured probe = {std::string(datagram.from),
                      std::string(datagram.to),
                      {datagram.bytes.begin(), datagram.bytes.end()}};
    wire::Store(&probe.bytes[offsetof(wire::ClientHeader, max_packet)],
                uint16_t{wire::kSmallestPacket});
    Inject(probe);
    return false;
  });
  const Outcome call = Fetch(session_, 1000);
  SIM_AWAIT(call.done());
  ASSERT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(call.reply().size() == 1000 && HasPattern(call.reply(), 0));
  EXPECT_EQ(server_->stats().handler_runs, 1);
}

TEST_F(ManyPeers, EveryIdleSessionLastsItsLeaseAndLittleMoreWhileTheTableGrows) {
  Boot({.session_lease = 4s});
  std::vector<Session> crowd;
  std::vector<Instant> opened;
  for (int step = 0; step < 120; ++step) {
    for (int i = 0; step < 40 && i < 30; ++i) {
      crowd.push_back(client_->Connect("server:1"));
      opened.push_back(network_.Now());
    }
    ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
    network_.RunFor(100ms);
    const auto younger_than = [&](Duration age) {
      return std::ranges::count_if(opened, [&](Instant at) { return network_.Now() - at < age; });
    };
    ASSERT_GE(server_->stats().server_sessions, 1 + younger_than(4s)) << step;
    ASSERT_LE(server_->stats().server_sessions, 1 + younger_than(6001ms)) << step;
  }
  EXPECT_EQ(session_.stats().reconnects, 0);
}

TEST_F(ManyPeers, LargeRequestOutlivesAnEndpointThatAlsoHasClientSessions) {
  Boot({}, {.listen = "client:1"});
  client_->Handle(kEcho, Echo);
  const Outcome upload = Start(session_, kHold, Pattern(*client_, 100'000, 0));
  SIM_AWAIT(held_.size() == 1);
  std::vector<Session> onward;
  for (int i = 0; i < 100; ++i) {
    onward.push_back(server_->Connect(client_->address()));
    ASSERT_TRUE(onward.back().CallBlocking(kEcho, {}).ok());
  }
  server_.reset();
  onward.clear();
  EXPECT_TRUE(HasPattern(held_.front().body(), 0));
  held_.clear();
}

// A simulated device that asks for one acknowledgement to each four packets, as kernel UDP does.
class SparingAcks final : public internal::TransportFactory {
 public:
  explicit SparingAcks(const sim::Host& host) : inner_(host.transport()) {}

  absl::StatusOr<std::unique_ptr<internal::Transport>> Open(std::string_view address) override {
    return std::make_unique<Device>(inner_->Open(address).value());
  }
  std::unique_ptr<internal::Environment> NewEnvironment() override {
    return inner_->NewEnvironment();
  }

 private:
  struct Device final : internal::ForwardingTransport {
    explicit Device(std::unique_ptr<Transport> real)
        : ForwardingTransport(std::move(real)), own(inner().properties()) {
      own.flush_bytes = 4000;
      own.bytes_per_ack = 16'000;
    }
    const internal::TransportProperties& properties() const override { return own; }

    internal::TransportProperties own;
  };

  std::shared_ptr<internal::TransportFactory> inner_;
};

TEST_F(ManyPeers, OneAcknowledgementCoversSeveralLargePacketsButNoneWaitsForASleep) {
  const sim::Host host = Must(network_.AddHost("sparing"));
  Endpoint server = Must(Endpoint::Create(
      {.transport = {std::make_shared<SparingAcks>(host)}, .listen = "sparing:1"}));
  server.Handle(kEcho, [](Request request) { std::move(request).Reply(); });
  Session session = client_->Connect("sparing:1");
  const auto packets_to_upload = [&] {
    const uint64_t before = server.stats().packets_sent;
    const Outcome call = Start(session, kEcho, Pattern(*client_, 1 << 20, 0));
    for (; !call.done(); server.Poll()) network_.RunFor(500ns);
    EXPECT_EQ(call.status(), absl::OkStatus());
    return server.stats().packets_sent - before;
  };
  packets_to_upload();
  EXPECT_LT(packets_to_upload(), 260 / 3);

  ASSERT_EQ(network_.Drive(server), absl::OkStatus());
  EXPECT_TRUE(session.CallBlocking(kEcho, Pattern(*client_, 1 << 20, 0)).ok());
  EXPECT_EQ(client_->stats().retransmits + client_->stats().loss_timeouts, 0);
}

}  // namespace
}  // namespace flit::testing
