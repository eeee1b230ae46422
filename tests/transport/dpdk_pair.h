// Two DPDK ports of one driver, joined by a link, and what Flit should make of them. Port 0 is the
// transport "a" at 10.77.0.1, and port 1 is "b" at 10.77.0.2.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "flit/transport/transport.h"

namespace flit::testing {

struct DpdkPair {
  std::string driver;
  std::vector<std::string> eal_args;
  std::array<std::string, 2> interfaces = {};  // For AF_XDP.
  std::string prefix = "/24";
  std::string gateway = {};
  uint32_t mtu = 1500;
  bool asks_for_mtu = true;
  uint16_t queues = 1;
  bool zero_copy = false;
  bool interrupts = false;
  bool steers = false;
  bool spreads = false;  // By a hash, over all its queues.
  std::function<bool()> before_start;
  std::function<bool()> after_start = [] { return true; };
  // Returns once the link is as asked, or false.
  std::function<bool(bool up)> set_link;
};

// A process starts DPDK once, so it has one pair: the one that $FLIT_TEST_DRIVER names, or else
// af_packet. Each program defines ChoosePair() for its own drivers.
DpdkPair ChoosePair();
const DpdkPair& ThePair();

// Starts the pair unless it has been. The first call must come before any thread is started.
std::shared_ptr<internal::TransportFactory> PairEnd(const std::string& name);

}  // namespace flit::testing
