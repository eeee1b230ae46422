// The simulated network itself, and the conformance suite on it.
#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/sim/sim_pair.h"
#include "flit/transport/transport.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;
using namespace std::chrono_literals;

class SimRig final : public Rig {
 public:
  explicit SimRig(const sim::HostOptions& options)
      : server_(Must(network_.AddHost("server", options))),
        client_(Must(network_.AddHost("client", options))) {}

  EndpointOptions ServerOptions() override {
    return {.transport = server_.transport(), .listen = "server:0"};
  }
  EndpointOptions ClientOptions() override { return {.transport = client_.transport()}; }
  void Idle() override { network_.RunFor(5us); }
  bool HasThreads() override { return false; }

 private:
  sim::Network network_ = Must(sim::Network::Create());
  const sim::Host server_;
  const sim::Host client_;
};

RigMaker SimRigWith(const char* name, const sim::HostOptions& options) {
  return {name, [options] { return std::make_unique<SimRig>(options); }};
}

INSTANTIATE_TEST_SUITE_P(Transports, Conformance,
                         ::testing::Values(SimRigWith("sim", {}),
                                           SimRigWith("sim_rdma", {.rdma = true})),
                         ::testing::PrintToStringParamName());

// The example in docs/reliability.md.
TEST(Network, RunsUnderABlockingCall) {
  sim::Network network = *sim::Network::Create({.seed = 7});
  const sim::Host a = *network.AddHost("a");
  const sim::Host b = *network.AddHost("b");
  Endpoint server = *Endpoint::Create({.transport = a.transport(), .listen = "a:1"});
  Endpoint client = *Endpoint::Create({.transport = b.transport()});
  server.Handle(kEcho, Echo);
  ASSERT_TRUE(network.Drive(server).ok());
  ASSERT_TRUE(network.SetFaults({.loss = 0.2, .duplication = 0.1}).ok());

  Session session = client.Connect("a:1");
  EXPECT_EQ(Must(session.CallBlocking(kEcho, client.Copy("world"))).text(), "world");
  a.Crash();
  EXPECT_EQ(session.CallBlocking(kEcho, {}).status().code(), absl::StatusCode::kUnavailable);
}

// Datagrams of 1,250 bytes on the wire: 1 us each at 10 Gb/s, 10 us at 1 Gb/s.
class Datagrams : public ::testing::Test {
 protected:
  void Send(int count) {
    for (int i = 0; i < count; ++i) {
      internal::TxPacket packet{.size = 160, .tail = tail_, .to = *Must(from_->Resolve("b:1"))};
      ASSERT_EQ(from_->Acquire({&packet.buffer, 1}), 1);
      std::memset(packet.buffer.data, i, packet.size);
      from_->Send({&packet, 1});
    }
  }

  std::vector<int> Received() {
    std::vector<int> labels;
    for (auto burst = to_->Receive(); !burst.packets.empty(); burst = to_->Receive()) {
      for (const auto& packet : burst.packets) labels.push_back(static_cast<int>(packet.bytes[0]));
    }
    return labels;
  }

  std::vector<int> Through(const sim::Faults& faults) {
    EXPECT_EQ(network_.SetFaults(faults), absl::OkStatus());
    for (int i = 0; i < 10; ++i) {
      Send(50);
      network_.RunFor(1ms);
    }
    network_.RunFor(3s);
    return Received();
  }

  std::vector<std::byte> tail_ = std::vector<std::byte>(1024);
  sim::Network network_ = Must(sim::Network::Create({.switch_buffer_bytes = 100 * 1250}));
  const sim::Host a_ = Must(network_.AddHost("a", {.link = {10e9, 2us}}));
  const sim::Host b_ = Must(network_.AddHost("b", {.link = {1e9, 3us}}));
  const std::unique_ptr<internal::Transport> from_ = Must(a_.transport()->Open(""));
  const std::unique_ptr<internal::Transport> to_ = Must(b_.transport()->Open("b:1"));
};

TEST_F(Datagrams, TakeTheTimeThatRateAndDelayGive) {
  const Instant start = network_.Now();
  Send(1);
  to_->Wait(kNever);
  EXPECT_EQ(network_.Now() - start, 1us + 2us + 10us + 3us);
}

TEST_F(Datagrams, OverflowAFiniteSwitchBuffer) {
  Send(200);
  network_.RunFor(1s);
  // A hundred fit, and a tenth drain while the rest arrive.
  EXPECT_NEAR(Received().size(), 120, 2);
  EXPECT_NEAR(network_.stats().switch_drops, 80, 2);
  EXPECT_EQ(network_.stats().queued_bytes, 0);
}

TEST_F(Datagrams, AreReadLateSoThatAnEarlyReleaseShows) {
  Send(3);
  network_.RunFor(1500ns);
  EXPECT_EQ(from_->Reclaim(true), 2);
  tail_[0] = std::byte{1};
  network_.RunFor(1ms);
  EXPECT_EQ(from_->Reclaim(false), 0);
  EXPECT_EQ(network_.stats().payloads_changed_early, 2);
}

TEST_F(Datagrams, SufferEachFault) {
  const std::vector<int> clean = Through({});
  EXPECT_EQ(clean.size(), 500);
  EXPECT_NEAR(Through({.loss = 0.2}).size(), 400, 40);
  EXPECT_NEAR(Through({.duplication = 0.2}).size(), 600, 40);
  EXPECT_EQ(Through({.path_mtu = 1183}).size(), 0);
  for (const sim::Faults& faults : {sim::Faults{.reordering = 0.2}, {.long_delay = 0.2}}) {
    const std::vector<int> shuffled = Through(faults);
    EXPECT_NE(shuffled, clean);
    EXPECT_TRUE(std::ranges::is_permutation(shuffled, clean));
  }
  EXPECT_LT(Through({.loss_burst = 0.02, .burst_length = 50}).size(), 400);
  network_.Block(a_, b_);
  EXPECT_EQ(Through({}).size(), 0);
  network_.Heal();
  EXPECT_EQ(Through({}), clean);
}

TEST_F(Datagrams, NonsenseIsRefusedByName) {
  EXPECT_THAT(network_.SetFaults({.loss = 2}).ToString(), HasSubstr("loss"));
  EXPECT_THAT(network_.AddHost("c", {.mtu = 10}).status().ToString(), HasSubstr("mtu"));
  EXPECT_THAT(network_.AddHost("c", {.link = {0}}).status().ToString(), HasSubstr("bits_per_s"));
  EXPECT_THAT(network_.AddHost("a").status().ToString(), HasSubstr("already"));
  EXPECT_THAT(a_.transport()->Open("b:2").status().ToString(), HasSubstr("not on host a"));
  EXPECT_THAT(from_->Resolve("nowhere:1").status().ToString(), HasSubstr("nowhere"));
}

}  // namespace
}  // namespace flit::testing
