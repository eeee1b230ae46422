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
inline void ForceErrorState(const internal::verbs::VerbsTransport& transport) {
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
  ASSERT_EQ(ibv_modify_qp(transport.queue_pair().get(), &attributes, IBV_QP_STATE), 0);
}

}  // namespace flit::testing
