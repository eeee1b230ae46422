// Starts and stops a server in a child process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/child_process.h"

namespace flit::apps {

// The server is killed when this object is destroyed.
class ServerProcess {
 public:
  // Waits until it listens. `command` is as for ChildProcess.
  static absl::StatusOr<ServerProcess> Start(const std::vector<std::string>& command);

  const std::string& address() const { return address_; }
  ChildProcess& process() { return *process_; }

  // An error once the server has ended.
  absl::Status CheckAlive();

  // Asks it to stop, and gives what it printed, which is empty unless it was started with --json.
  absl::StatusOr<Report> Stop();

  // Sends SIGKILL, and waits for the end.
  void Kill();

 private:
  ServerProcess() = default;

  std::unique_ptr<ChildProcess> process_;
  std::string address_;
};

}  // namespace flit::apps
