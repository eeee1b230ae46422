// Runs the conformance suite on the transports that need no guest.
#include "flit/tests/rpc/conformance/conformance.h"

#include <utility>

#include "flit/tests/rpc/security/keyed_rig.h"
#include "flit/tests/rpc/support.h"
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
  return std::make_unique<FixedRig>(EndpointOptions{.transport = "udp", .listen = "127.0.0.1:0"},
                                    EndpointOptions{.transport = "udp"});
}

std::unique_ptr<Rig> Shm() {
  return std::make_unique<FixedRig>(EndpointOptions{.transport = "shm", .listen = "127.0.0.1:0"},
                                    EndpointOptions{.transport = "shm"});
}

std::unique_ptr<Rig> Memif() {
  EXPECT_EQ(RegisterMemifPair(), absl::OkStatus());
  return std::make_unique<FixedRig>(
      EndpointOptions{.transport = "memif-a", .listen = "10.77.0.1:0"},
      EndpointOptions{.transport = "memif-b"});
}

TEST(RailsOfMixedTransports, EachCarriesPartOfALargeCallToASleepingServer) {
  ASSERT_EQ(RegisterMemifPair(), absl::OkStatus());
  const Server server = Must(Server::Start(
      {.endpoint = {.rails = {{"memif-a", "10.77.0.1:0"}, {"memif-a", "10.77.0.1:0"}}, .spin = {}}},
      [](Endpoint& endpoint, int) { endpoint.Handle(kEcho, Echo); }));
  Endpoint client = Must(Endpoint::Create({.rails = {{"memif-b"}, {"memif-b"}},
                                           .default_timeout = std::chrono::minutes(2),
                                           .peer_timeout = std::chrono::minutes(1)}));
  Session session = client.Connect(server.address());
  // A link may come up late.
  for (uint64_t call = 0;
       call == 0 || std::ranges::count(session.stats().rails, 0U, &RailStats::bytes) != 0; ++call) {
    ASSERT_LT(call, 10'000U);
    ASSERT_TRUE(
        HasPattern(Must(session.CallBlocking(kEcho, Pattern(client, 4 << 20, call))), call));
  }
  EXPECT_EQ(session.stats().rails.size(), 3U);
}

INSTANTIATE_TEST_SUITE_P(Transports, Conformance,
                         ::testing::Values(RigMaker{"udp", Udp}, RigMaker{"shm", Shm},
                                           RigMaker{"memif", Memif}, KeyedRig::Of({"udp", Udp}),
                                           KeyedRig::Of({"shm", Shm}),
                                           KeyedRig::Of({"memif", Memif})),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace flit::testing
