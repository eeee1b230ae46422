// A server and a client on a simulated network, which has no threads for workers.
#pragma once

#include <optional>

#include "flit/apps/masstree/client.h"
#include "flit/apps/masstree/service.h"
#include "flit/apps/support/later.h"
#include "flit/tests/sim/open_on.h"
#include "gtest/gtest.h"

namespace flit::masstree {

class ServedTree : public ::testing::Test {
 protected:
  ServedTree() {
    testing::OpenOn(network_, network_.AddHost("server").value(),
                    {.listen = "server:1", .method_stats = true}, server_);
    testing::OpenOn(network_, network_.AddHost("client").value(), {}, endpoint_);
    Serve(*server_, tree_, {.workers = 0});
    client_.emplace(*endpoint_, "server:1");
  }

  template <typename T, typename Start>
  T Await(Start start) {
    return apps::Block<T>(*endpoint_, start);
  }

  Tree tree_;
  sim::Network network_ = sim::Network::Create().value();
  std::optional<Endpoint> server_, endpoint_;
  std::optional<Client> client_;
};

}  // namespace flit::masstree
