// A peer gone wrong: it watches a session, so it knows the token and the packet numbers, and makes
// packets for either end whose fields are the fuzzer's.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "flit/rpc/wire/wire.h"
#include "flit/tests/fuzz/input.h"
#include "flit/transport/sim/network.h"

namespace flit::testing {

class Forger {
 public:
  void Observe(const sim::Datagram& datagram);

  std::vector<std::byte> ToServer(FuzzInput& input);
  std::vector<std::byte> ToClient(FuzzInput& input);
  // A packet that was really sent, with a few bytes changed. `to_server` says where it was going.
  std::vector<std::byte> Mutation(FuzzInput& input, bool& to_server) const;

 private:
  internal::wire::ClientHeader from_client_;
  internal::wire::ServerHeader from_server_;
  uint64_t carrier_ = 0;  // Of the latest exchange.
  std::array<std::vector<std::byte>, 32> latest_by_type_;
};

}  // namespace flit::testing
