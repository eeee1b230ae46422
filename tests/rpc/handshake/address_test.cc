// A server answers only at addresses where its client has shown that it receives.
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using wire::PacketType;

PacketType TypeIn(std::span<const std::byte> packet) {
  return wire::Load<wire::Header>(packet.data()).type;
}

// The parameter is whether the session has keys.
class Addresses : public SimPair, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    const KeyChoice keys = GetParam() ? KeyChoice(KeysNumbered({1})) : KeyChoice();
    Boot({.keys = keys}, {.keys = keys});
    Must(network_.AddHost("other"));
  }

  // A NAT, which gives each of the client's packets the source that `mapping` chooses.
  void Translate(const std::function<std::string()>& mapping) {
    network_.SetFilter([=, this](const sim::Datagram& d) {
      if (d.to == "server:1") {
        EXPECT_TRUE(network_.Inject({mapping(), d.to, d.bytes}).ok());
      } else if (d.to.starts_with("other:")) {
        EXPECT_TRUE(network_.Inject({"server:1", client_->address(), d.bytes}).ok());
      }
      return false;
    });
  }
};

TEST_P(Addresses, AForgedSourceGetsFewerBytesThanItSentAndDivertsNothing) {
  size_t forged = 0, reflected = 0;
  // Each of the client's packets, pulls included, arrives first with the victim's address.
  network_.SetFilter([&](const sim::Datagram& d) {
    if (d.to == "other:1") reflected += d.bytes.size();
    if (d.to != "server:1") return true;
    forged += d.bytes.size();
    EXPECT_TRUE(network_.Inject({"other:1", d.to, d.bytes}).ok());
    return true;
  });
  const Outcome call = Fetch(session_, 4 << 20);
  SIM_AWAIT(call.done());
  ASSERT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(HasPattern(call.reply(), 0));
  EXPECT_GT(reflected, 0);
  EXPECT_LT(reflected, forged);
  EXPECT_EQ(session_.stats().retransmits, 0);
  EXPECT_GT(server_->stats().drops.unproven_address, 0);
}

TEST_P(Addresses, AProofForOneAddressProvesNoOther) {
  size_t data_to_victim = 0;
  network_.SetFilter([&](const sim::Datagram& d) {
    if (d.to == "other:2") data_to_victim += TypeIn(d.bytes) == PacketType::kServerData;
    if (d.to == "other:1") {
      EXPECT_TRUE(network_.Inject({"server:1", client_->address(), d.bytes}).ok());
    } else if (d.to == "server:1") {
      EXPECT_TRUE(network_.Inject({"other:2", d.to, d.bytes}).ok());
      EXPECT_TRUE(network_.Inject({"other:1", d.to, d.bytes}).ok());
    }
    return false;
  });
  const Outcome call = Start(session_, kEcho, {});
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_EQ(data_to_victim, 0);
}

TEST_P(Addresses, ATransferGoesOnThroughMovesAndLoss) {
  ASSERT_EQ(network_.SetFaults({.loss = 0.05}), absl::OkStatus());
  int packets = 0;
  Translate([&] { return "other:" + std::to_string(1 + packets++ / 40); });
  const Outcome call = Start(session_, kEcho, Pattern(*client_, 1 << 20, 5), {.timeout = kForever});
  SIM_AWAIT(call.done());
  ASSERT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(HasPattern(call.reply(), 5));
  EXPECT_GT(packets, 200);
  EXPECT_EQ(session_.stats().reconnects, 0);
  EXPECT_EQ(server_->stats().handler_runs, 1);
}

TEST_P(Addresses, AClientWithTwoSourcesProvesEachOnce) {
  int mapping = 0;
  Translate([&] { return "other:" + std::to_string(1 + mapping % 2); });
  for (mapping = 0; mapping < 2; ++mapping) ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  const uint64_t challenged = server_->stats().drops.unproven_address;
  for (; mapping < 10; ++mapping) ASSERT_TRUE(session_.CallBlocking(kEcho, {}).ok());
  EXPECT_EQ(server_->stats().drops.unproven_address, challenged);
}

INSTANTIATE_TEST_SUITE_P(PlainAndKeyed, Addresses, ::testing::Bool());

}  // namespace
}  // namespace flit::testing
