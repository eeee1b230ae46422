// Three durable `serve` processes on loopback, which are killed when this object goes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/harness/server_process.h"
#include "flit/apps/raft/cli/reserved_ports.h"

namespace flit::raft::cli {

class LocalCluster {
 public:
  static constexpr size_t kNodes = 3;

  // `program` is the path of flit-raft. Each node gets `flags`, and a directory under `directory`.
  // Waits until all listen, but not for a leader.
  static absl::StatusOr<LocalCluster> Start(const std::string& program,
                                            const std::string& directory,
                                            const std::vector<std::string>& flags);

  // By id.
  const std::vector<std::string>& addresses() const { return ports_.addresses; }
  std::string DirectoryOf(size_t id) const;
  std::vector<std::string> CommandOf(size_t id) const;
  apps::ServerProcess& node(size_t id) { return *nodes_[id]; }

  // Once the node has ended, starts it on the same port and directory, with `flags` added.
  absl::Status Restart(size_t id, const std::vector<std::string>& flags = {});
  absl::Status RestartAll(const std::vector<std::string>& flags = {});
  // Sends SIGKILL to all before it waits for any.
  void KillAll();
  // An error once any has ended.
  absl::Status CheckAlive();

 private:
  LocalCluster() = default;

  std::vector<std::string> command_;
  std::string directory_;
  ReservedPorts ports_;
  std::array<std::optional<apps::ServerProcess>, kNodes> nodes_;
};

}  // namespace flit::raft::cli
