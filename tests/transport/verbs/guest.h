#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "flit/transport/verbs/verbs_transport.h"

// For tests that run in a guest of tools/vm, whose network is theirs to change.
namespace flit::testing {

inline void Ip(const std::string& arguments) {
  ASSERT_NE(std::getenv("FLIT_VM_GUEST"), nullptr) << "this is not a guest";
  ASSERT_EQ(std::system(("ip " + arguments).c_str()), 0) << arguments;
}

// As a device does after a fault.
inline void ForceErrorState(ibv_qp* pair) {
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
  ASSERT_EQ(ibv_modify_qp(pair, &attributes, IBV_QP_STATE), 0);
}
inline void ForceErrorState(const internal::verbs::VerbsTransport& transport) {
  ForceErrorState(transport.queue_pair().get());
}

// Lets a test reach the transport of the endpoint that was made last.
struct Tap final : internal::TransportFactory {
  absl::StatusOr<std::unique_ptr<internal::Transport>> Open(std::string_view address) override {
    auto transport = internal::verbs::VerbsTransport::Open(adapter, address);
    if (transport.ok()) latest = transport->get();
    return transport;
  }

  std::shared_ptr<internal::verbs::Adapter> adapter = internal::verbs::Adapter::Open({}).value();
  internal::verbs::VerbsTransport* latest = nullptr;
};

}  // namespace flit::testing
