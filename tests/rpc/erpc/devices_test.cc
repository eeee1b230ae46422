// Tests that the FLIT_ERPC_ variables start DPDK and verbs.

#include "tests/rpc/erpc/rig.h"

namespace erpc::test {
namespace {

using testing::HasSubstr;
using Devices = Rig;

// Endpoints on one DPDK port call each other in software, so a port with no wire will do.
TEST_F(Devices, DpdkStartsFromTheEnvironment) {
  const ScopedVariable transport("FLIT_ERPC_TRANSPORT", "dpdk");
  EXPECT_THAT(ErrorOf([&] { Node(server_nexus_, 1); }), HasSubstr("FLIT_ERPC_DPDK_ADDRESS"));
  const ScopedVariable address("FLIT_ERPC_DPDK_ADDRESS", "127.0.0.9/24");
  const ScopedVariable eal("FLIT_ERPC_DPDK_EAL",
                           "--no-pci --no-telemetry --no-huge -m 256 --no-shconf --vdev=net_ring0");
  server_ = std::make_unique<Node>(server_nexus_, 1);

  const int on_udp = client_->rpc.create_session(server_nexus_.get_uri(), 1);
  EXPECT_EQ(NextEvent(*client_),
            Event(on_udp, SmEventType::kConnectFailed, SmErrType::kInvalidTransport));

  client_ = std::make_unique<Node>(client_nexus_, 1);
  const int session = Connect(*client_, server_nexus_, 1);
  Call call(*client_, std::string(100'000, 'x'), 100'000);
  for (int i = 0; i < 3; ++i) {
    call.request.buf_[99'999] = i;
    call.Send(session, kEcho);
    EXPECT_TRUE(Await(call) == TextOf(call.request));
  }
}

TEST_F(Devices, VerbsSaysWhatIsWrong) {
  const ScopedVariable transport("FLIT_ERPC_TRANSPORT", "verbs");
  const ScopedVariable device("FLIT_ERPC_VERBS_DEVICE", "no_such_a,no_such_b");
  EXPECT_THAT(ErrorOf([&] { TestRpc(&server_nexus_, nullptr, 1, nullptr, 1); }),
              HasSubstr("cannot start verbs"));
  EXPECT_THAT(ErrorOf([&] { TestRpc(&server_nexus_, nullptr, 1, nullptr, 2); }),
              HasSubstr("no entry for phy_port 2"));
}

}  // namespace
}  // namespace erpc::test
