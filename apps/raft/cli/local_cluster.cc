#include "flit/apps/raft/cli/local_cluster.h"

#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace flit::raft::cli {

absl::StatusOr<LocalCluster> LocalCluster::Start(const std::string& program,
                                                 const std::string& directory,
                                                 const std::vector<std::string>& flags) {
  absl::StatusOr<ReservedPorts> ports = ReservedPorts::Find(kNodes);
  if (!ports.ok()) return ports.status();
  LocalCluster cluster;
  cluster.ports_ = *std::move(ports);
  cluster.directory_ = directory;
  cluster.command_ = {program, "serve", "--peers=" + absl::StrJoin(cluster.addresses(), ",")};
  cluster.command_.insert(cluster.command_.end(), flags.begin(), flags.end());
  if (absl::Status status = cluster.RestartAll({"--bootstrap"}); !status.ok()) return status;
  return cluster;
}

std::string LocalCluster::DirectoryOf(size_t id) const {
  return absl::StrCat(directory_, "/node", id);
}

std::vector<std::string> LocalCluster::CommandOf(size_t id) const {
  std::vector<std::string> command = command_;
  command.push_back(absl::StrCat("--id=", id));
  command.push_back("--dir=" + DirectoryOf(id));
  return command;
}

absl::Status LocalCluster::Restart(size_t id, const std::vector<std::string>& flags) {
  std::vector<std::string> command = CommandOf(id);
  command.insert(command.end(), flags.begin(), flags.end());
  absl::StatusOr<apps::ServerProcess> server = apps::ServerProcess::Start(command);
  if (!server.ok()) return server.status();
  nodes_[id] = *std::move(server);
  return absl::OkStatus();
}

absl::Status LocalCluster::RestartAll(const std::vector<std::string>& flags) {
  absl::Status status;
  for (size_t id = 0; id < kNodes && status.ok(); ++id) status = Restart(id, flags);
  return status;
}

void LocalCluster::KillAll() {
  for (auto& server : nodes_) server->process().Signal(SIGKILL);
  for (auto& server : nodes_) server->Kill();
}

absl::Status LocalCluster::CheckAlive() {
  absl::Status status;
  for (auto& server : nodes_) status.Update(server->CheckAlive());
  return status;
}

}  // namespace flit::raft::cli
