// The InfiniBand and RoCE transport. docs/verbs.md says how to set up a fabric for it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace flit {

// Later releases may add fields: initialise them by name.
struct VerbsOptions {
  // An RDMA device such as "mlx5_0" or, for RoCE, a network interface. Empty: any.
  std::string device = {};
  // The device's port, counted from 1. Zero: any that is active.
  uint8_t port = 0;
  // An index into the port's GID table, or an address such as "10.0.0.1". Empty: the first GID on
  // InfiniBand; on Ethernet a RoCEv2 one, IPv4 for preference.
  std::string gid = {};
  // The largest datagram: 512, 1024, 2048 or 4096. Zero: the port's active MTU.
  uint32_t mtu = 0;
  // On RoCE, the IP header's whole byte: four times the DSCP, plus the ECN bits.
  uint8_t traffic_class = 0;
  // From 0 to 15.
  uint8_t service_level = 0;
  // What endpoints give as their `transport`.
  std::string name = "verbs";
};

// Opens an InfiniBand or RoCEv2 port, and makes it a transport called `options.name` until the
// process exits. It has up to four threads, which sleep except while peers are being introduced
// or connected, and inherit the CPU affinity of the thread that starts them. A child of fork() must
// register a transport of its own.
//
// Thread-safe. INVALID_ARGUMENT: bad options. NOT_FOUND: no such device, port or GID. UNAVAILABLE:
// the port is down. ALREADY_EXISTS: the name is taken. An error about the choice lists what there
// is to choose from.
absl::Status RegisterVerbs(const VerbsOptions& options = {});

}  // namespace flit
