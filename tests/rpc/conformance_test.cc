#include "flit/tests/rpc/conformance.h"

#include <utility>

#include "flit/tests/rpc/security/keyed_rig.h"
#include "flit/tests/transport/memif_pair.h"

namespace flit::testing {
namespace {

class FixedRig final : public Rig {
 public:
  FixedRig(EndpointOptions server, EndpointOptions client)
      : server_(std::move(server)), client_(std::move(client)) {}

  EndpointOptions ServerOptions() override { return server_; }
  EndpointOptions ClientOptions() override { return client_; }

 private:
  EndpointOptions server_;
  EndpointOptions client_;
};

std::unique_ptr<Rig> Udp() {
  return std::make_unique<FixedRig>(EndpointOptions{.listen = "127.0.0.1:0"}, EndpointOptions{});
}

std::unique_ptr<Rig> Memif() {
  EXPECT_EQ(RegisterMemifPair(), absl::OkStatus());
  return std::make_unique<FixedRig>(
      EndpointOptions{.transport = "memif-a", .listen = "10.77.0.1:0"},
      EndpointOptions{.transport = "memif-b"});
}

INSTANTIATE_TEST_SUITE_P(Transports, Conformance,
                         ::testing::Values(RigMaker{"udp", Udp}, RigMaker{"memif", Memif},
                                           KeyedRig::Of({"udp", Udp}),
                                           KeyedRig::Of({"memif", Memif})),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace flit::testing
