// The flags that choose a transport, and the start of its device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/startup/key_flags.h"
#include "flit/apps/startup/verbs_flags.h"
#include "flit/transport/dpdk/dpdk.h"

namespace flit::apps {

// --transport, the flags of the transport that it names, and --key-file. Once one of the Prepare
// functions has succeeded, endpoints can be made from Options().
struct TransportFlags {
  void AddTo(Command& command);

  // --rdma, for a program that can use an RDMA port beside the transport of its calls.
  void AddRdmaTo(Command& command);
  bool UsesRdma() const { return rdma || name == "verbs"; }

  // Refuses flags that do not go together, and verbs on a machine with no port that suits them.
  absl::Status Check() const;

  // Whether DPDK runs on the built-in memif pair, because the user named no device.
  bool UsesMemif() const {
    return name == "dpdk" && dpdk_eal.empty() && dpdk_port.empty() && dpdk_interface.empty();
  }
  uint32_t MemifMtu() const;
  // For any other device.
  DpdkOptions Dpdk() const;

  // Each starts the device, if there is one, and gives the address to listen on or connect to.
  // An empty `listen` means `default_port` on loopback, or on the DPDK port's own address.
  absl::StatusOr<std::string> PrepareServer(const std::string& listen, uint16_t default_port) const;
  absl::StatusOr<std::string> PrepareClient(const std::string& connect) const;

  EndpointOptions Options() const { return {.transport = name, .keys = keys.Choice()}; }

  // Sets "transport" in a report, and "device" on memif.
  void Describe(Report& report) const;

  // `words`, followed by the flags that make a child process on this host choose the same
  // transport.
  std::vector<std::string> ForChild(std::vector<std::string> words = {}) const;
  // Like Check, but also refuses a transport that cannot reach a server on the same host.
  absl::Status CheckReachesChild() const;
  // The same for a `command` that always starts its own server, and so has no --connect.
  absl::Status CheckForOwnServer(const std::string& command) const;

  // The default of --transport, which a program may change before it makes any flags.
  static inline std::string usual_name = "auto";

  std::string name = usual_name;
  std::string dpdk_eal;
  std::string dpdk_port;
  std::string dpdk_interface;
  std::string dpdk_address;
  std::string dpdk_gateway;
  uint64_t dpdk_queues = 1;
  uint64_t mtu = 0;  // Zero: the device's own.
  bool rdma = false;
  VerbsFlags verbs;
  KeyFlags keys;
  // Not a flag: see kSpareMemifDevice.
  bool spare_memif = false;
};

}  // namespace flit::apps
