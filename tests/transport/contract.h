// Tests what transport.h promises. Instantiate TransportContract for each transport.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <ostream>
#include <string>

#include "flit/tests/transport/peer.h"
#include "flit/transport/transport.h"

namespace flit::testing {

// Two places that can reach each other over one kind of transport.
struct Network {
  using MakeFactory = std::function<std::shared_ptr<internal::TransportFactory>()>;

  std::string name;
  MakeFactory factory_a;
  MakeFactory factory_b;
  std::string address_a;  // With port 0.
  std::string address_b;
  // If false, a route stops working when a new endpoint takes its address, and WasReplaced() says
  // so.
  bool routes_reach_successors = true;

  friend void PrintTo(const Network& network, std::ostream* out) { *out << network.name; }
};

class TransportContract : public ::testing::TestWithParam<Network> {
 protected:
  std::shared_ptr<internal::TransportFactory> factory_a_ = GetParam().factory_a();
  std::shared_ptr<internal::TransportFactory> factory_b_ = GetParam().factory_b();
  Peer a_{*factory_a_, GetParam().address_a};
  Peer b_{*factory_b_, GetParam().address_b};
  internal::Route to_b_ = a_.RouteTo(b_);
};

}  // namespace flit::testing
