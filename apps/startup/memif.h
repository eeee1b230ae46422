// Sets up DPDK's memif driver, which joins two processes on one host.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "flit/transport/dpdk/dpdk.h"

namespace flit::apps {

// DPDK with no hardware, hugepages or privileges: a server and one client at a time, on one host,
// joined by shared memory. They find each other by the port number in the server's address.

inline constexpr uint32_t kDefaultMemifMtu = 9000;

// A second device like the one that Flit runs on, left for the program's own use.
inline constexpr char kSpareMemifDevice[] = "net_memif1";

struct MemifOptions {
  std::string address;  // The server's "host:port". The host only labels packets.
  uint32_t mtu = kDefaultMemifMtu;
  bool spare_device = false;
};

struct MemifEnd {
  DpdkOptions dpdk;
  std::string address;  // The server's, now numeric and with a port.
};

// Claims the port, or a free one for port 0, until the process ends.
absl::StatusOr<MemifEnd> MemifServer(const MemifOptions& options);

// Gives UNAVAILABLE if no server has claimed the port.
absl::StatusOr<MemifEnd> MemifClient(const MemifOptions& options);

}  // namespace flit::apps
