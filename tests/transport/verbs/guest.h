// Helpers for tests that run in a guest of tools/vm, and so may change its network.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "flit/transport/verbs/verbs_transport.h"

namespace flit::testing {

inline void Ip(const std::string& arguments) {
  ASSERT_NE(std::getenv("FLIT_VM_GUEST"), nullptr) << "this is not a guest";
  ASSERT_EQ(std::system(("ip " + arguments).c_str()), 0) << arguments;
}

// Puts a queue pair into the error state, as a device does after a fault.
inline void ForceErrorState(ibv_qp* pair) {
  ASSERT_EQ(internal::verbs::ChangeState(pair, {.qp_state = IBV_QPS_ERR}), 0);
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
