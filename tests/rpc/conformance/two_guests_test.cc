// The conformance suite on Soft-RoCE, with the server in another guest and a lossy link between.
#include "flit/tests/process/namespaces.h"
#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/support.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::testing {
namespace {

class TwoGuests final : public Rig {
 public:
  TwoGuests() {
    static const absl::Status registered = RegisterVerbs();
    EXPECT_EQ(registered, absl::OkStatus());
  }

  EndpointOptions ServerOptions() override { return {}; }
  EndpointOptions ClientOptions() override { return {.transport = "verbs"}; }
  std::string RemoteStarter() override { return "10.9.0.2:7000"; }
};

// With `ecn`, the link marks the packets that it would drop, if they allow that.
TEST_P(Conformance, MarksOnVerbsAreReported) {
  const std::string address = StartService({});
  StartClient();
  session_ = client_->Connect(address);
  ASSERT_TRUE(Shell("tc qdisc change dev eth0 root netem loss 10% ecn limit 100000"));
  for (int i = 0; i < 200 && client_->stats().congestion_marks == 0; ++i)
    ASSERT_EQ(session_.CallBlocking(kEcho, {}, {.timeout = kPatience}).status(), absl::OkStatus());
  EXPECT_GT(client_->stats().congestion_marks, 0U);
  ASSERT_TRUE(Shell(
      "tc qdisc delete dev eth0 root; tc qdisc add dev eth0 root netem loss 3% limit 100000"));
}

INSTANTIATE_TEST_SUITE_P(Transports, Conformance,
                         ::testing::Values(RigMaker{"verbs", std::make_unique<TwoGuests>}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace flit::testing
