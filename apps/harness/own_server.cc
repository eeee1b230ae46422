#include "flit/apps/harness/own_server.h"

#include "flit/apps/harness/cpus.h"

namespace flit::apps {

absl::StatusOr<OwnServer> OwnServer::Start(const std::string& subcommand,
                                           const std::vector<std::string>& flags, bool sleeps) {
  const std::vector<int> cpus = PickCpus(2);
  std::vector<std::string> command = {OwnExecutable(), subcommand, "--json", "--listen=127.0.0.1:0",
                                      "--cpu=" + std::to_string(cpus.front())};
  // On a shared CPU, spinning only keeps the client from sending.
  command.emplace_back(sleeps || cpus.size() == 1 ? "--spin=0s" : "--busy-poll");
  command.insert(command.end(), flags.begin(), flags.end());
  absl::StatusOr<ServerProcess> server = ServerProcess::Start(command);
  if (!server.ok()) return server.status();
  return OwnServer(*std::move(server), cpus.back(), cpus.front());
}

absl::Status OwnServer::PinClient() const { return RunOnCpus({&client_cpu_, 1}); }

absl::Status OwnServer::StopAfter(const absl::Status& outcome) {
  const absl::Status stopped = Stop().status();
  return stopped.ok() ? outcome : stopped;
}

}  // namespace flit::apps
