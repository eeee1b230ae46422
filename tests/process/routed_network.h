// Two hosts and a router, each a new network namespace, joined by veth pairs with an MTU of 1500.
// Every fault is the router's, so neither host's kernel can tell Flit about it. The process must
// have called EnterNamespace(), and becomes the router. A step that fails ends the process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "flit/apps/harness/child_process.h"
#include "flit/base/descriptor.h"

namespace flit::testing {

enum class Host : uint8_t { kClient, kServer };

class RoutedNetwork {
 public:
  static constexpr char kServerAddress[] = "10.80.2.2:31850";

  RoutedNetwork();

  std::unique_ptr<apps::ChildProcess> Start(Host host, const std::vector<std::string>& command);

  // Each of these acts on both directions.
  void Throttle();  // To 2.5 MB/s, with a queue that loses nothing.
  void Unthrottle();
  void LoseAtRandom(int percent);
  void Partition();
  void Heal();               // Ends random loss and a partition.
  void LimitMtu(int bytes);  // Larger packets vanish, without an ICMP error.

  // Packets for `host` that random loss or a partition has taken.
  uint64_t DroppedTowards(Host host);

 private:
  void Attach(Host host);
  void Drop(const std::string& condition);

  internal::UniqueFd hosts_[2];
  internal::UniqueFd router_;
};

}  // namespace flit::testing
