// Runs the transport contract on Soft-RoCE.

#include "flit/tests/transport/contract.h"

#include "flit/transport/verbs/verbs_transport.h"

namespace flit::testing {
namespace {

// Both sides share one factory. The contract expects a reply to leave though its sender is not
// polled again, which it does once the host's address handle exists.
std::shared_ptr<internal::TransportFactory> SoftRoce() {
  static const auto factory =
      internal::verbs::VerbsFactory(internal::verbs::Adapter::Open({}).value());
  return factory;
}

INSTANTIATE_TEST_SUITE_P(Verbs, TransportContract,
                         ::testing::Values(Network{.name = "rxe",
                                                   .factory_a = SoftRoce,
                                                   .factory_b = SoftRoce,
                                                   .address_a = "10.9.0.1:0",
                                                   .address_b = "10.9.0.1:0",
                                                   .routes_reach_successors = false}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace flit::testing
