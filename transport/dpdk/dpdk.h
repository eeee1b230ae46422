// The DPDK transport. docs/dpdk.md says how to set up a NIC for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace flit {

// Later releases may add fields: initialise them by name.
struct DpdkOptions {
  // Arguments for DPDK's environment (EAL), without the program's name. A process has one EAL, so
  // only its first RegisterDpdk() may give them; later calls repeat them or give none. Give none if
  // the application has called rte_eal_init() itself.
  std::vector<std::string> eal_args = {};
  // A device name such as "0000:3b:00.0" or "net_memif0", or a port number. Empty: the first port.
  std::string port = {};
  // The port's IPv4 address and prefix length, such as "10.0.0.1/24".
  std::string address = {};
  // The router for other networks. Empty: only the port's own network can be called.
  std::string gateway = {};
  // The largest IP packet. Zero: the port's own setting.
  uint32_t mtu = 0;
  // Pairs of device queues: best, one more than there are dispatch threads. Where the driver can
  // steer, each queue but the first goes to one endpoint. Endpoints that share a queue take turns
  // at it. A port has buffers for 32 endpoints, or for two per queue if that is more.
  uint16_t queues = 1;
  // Lets the device read large payloads where they lie, if its driver is known to give them back.
  bool zero_copy = true;
  // Lets an idle endpoint sleep until a frame arrives, if the driver has interrupts. Else it naps.
  bool interrupts = true;
  // What endpoints give as their `transport`.
  std::string name = "dpdk";
  // A kernel interface, such as "eth0", to use through AF_XDP in place of `port`. The kernel keeps
  // all but Flit's datagrams. Everything else may then be left out: `address` and `gateway` default
  // to the interface's own.
  std::string interface = {};
};

// Starts a DPDK port, and makes it a transport called `options.name`. Flit has the port from then
// until the process exits, and resets the device when its driver asks. It does not wait for the
// link: calls are retried until that is up.
//
// Thread-safe. INVALID_ARGUMENT: bad options or EAL arguments. NOT_FOUND: no such device.
// ALREADY_EXISTS: the name or the device is already registered.
absl::Status RegisterDpdk(const DpdkOptions& options);

}  // namespace flit
