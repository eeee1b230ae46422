// Runs the conformance suite on Soft-RoCE, with keys and without.

#include "flit/tests/rpc/conformance/conformance.h"

#include <thread>

#include "flit/tests/rpc/security/keyed_rig.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::testing {
namespace {

// Each side has a protection domain and address handles of its own, as on two hosts.
class SoftRoceRig final : public Rig {
 public:
  SoftRoceRig() {
    static const absl::Status server = RegisterVerbs({.name = "verbs-server"});
    static const absl::Status client = RegisterVerbs({.name = "verbs-client"});
    EXPECT_EQ(server, absl::OkStatus());
    EXPECT_EQ(client, absl::OkStatus());
  }

  EndpointOptions ServerOptions() override {
    return {.transport = "verbs-server", .listen = "10.9.0.1:0"};
  }
  EndpointOptions ClientOptions() override {
    // A guest on a busy host looks congested, and must still finish the suite in time.
    return {.transport = "verbs-client", .congestion = {.min_bits_per_s = 50e6}};
  }
  // Kernel threads move the packets.
  void Idle() override { std::this_thread::yield(); }
};

const RigMaker kRig = {"rxe", [] { return std::make_unique<SoftRoceRig>(); }};

INSTANTIATE_TEST_SUITE_P(Verbs, Conformance, ::testing::Values(kRig, KeyedRig::Of(kRig)),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace flit::testing
