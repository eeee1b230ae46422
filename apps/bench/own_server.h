#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/common/child_process.h"

namespace flit::bench {

// The `flit-bench server` that a run starts when it is given no --connect.
class OwnServer {
 public:
  // Chooses a CPU for each end, the same one only if it must, and waits until the server listens.
  // `flags` are added to its command line.
  static absl::StatusOr<OwnServer> Start(const std::vector<std::string>& flags,
                                         const std::string& subcommand = "server");

  const std::string& address() const { return address_; }
  bool shares_cpu() const { return client_cpu_ == server_cpu_; }

  // Pins the calling thread. Threads that it has started by then, such as DPDK's, stay free.
  absl::Status PinClient() const;

  // An error once the server has ended.
  absl::Status CheckAlive();

  // Gives the server's `handler_runs`.
  absl::StatusOr<uint64_t> Stop();

 private:
  OwnServer() = default;

  std::unique_ptr<apps::ChildProcess> process_;
  std::string address_;
  int client_cpu_ = 0;
  int server_cpu_ = 0;
};

}  // namespace flit::bench
