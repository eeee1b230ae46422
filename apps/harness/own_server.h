// Starts the server of a benchmark that was not given one.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/harness/server_process.h"

namespace flit::apps {

// The server that a benchmark starts when it is given no --connect: this program again, pinned and
// polling without pause unless it `sleeps`.
class OwnServer : public ServerProcess {
 public:
  // Chooses a CPU for each end, the same one only if it must, and waits until the server listens.
  // `subcommand` must take ServerFlags. `flags` are added to its command line.
  static absl::StatusOr<OwnServer> Start(const std::string& subcommand,
                                         const std::vector<std::string>& flags,
                                         bool sleeps = false);

  bool shares_cpu() const { return client_cpu_ == server_cpu_; }

  // Pins the calling thread. Threads that it has started by then, such as DPDK's, stay free.
  absl::Status PinClient() const;

  // Gives the client's outcome, unless the server died, which explains whatever else went wrong.
  absl::Status StopAfter(const absl::Status& outcome);

 private:
  OwnServer(ServerProcess server, int client_cpu, int server_cpu)
      : ServerProcess(std::move(server)), client_cpu_(client_cpu), server_cpu_(server_cpu) {}

  int client_cpu_;
  int server_cpu_;
};

}  // namespace flit::apps
