// The conformance suite on Soft-RoCE, with the server in another guest and a lossy link between.
#include "flit/tests/rpc/conformance/conformance.h"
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

INSTANTIATE_TEST_SUITE_P(Transports, Conformance,
                         ::testing::Values(RigMaker{"verbs", std::make_unique<TwoGuests>}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace flit::testing
