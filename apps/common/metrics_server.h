#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "flit/apps/common/command_line.h"
#include "flit/rpc/server.h"

// cpp-httplib takes many seconds to compile, so only metrics_server.cc includes it.
namespace httplib {
class Server;
}

namespace flit::apps {

// --metrics HOST:PORT. Empty if it was not given.
void AddMetricsFlag(Command& command, std::string& address);

// Serves a server's statistics over HTTP, at /metrics, for as long as it lives.
class MetricsServer {
 public:
  // Prints "metrics on http://HOST:PORT/metrics" on stderr. `source` must outlive the result.
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(const std::string& address,
                                                              const Server& source);
  ~MetricsServer();

 private:
  explicit MetricsServer(std::unique_ptr<httplib::Server> http);

  std::unique_ptr<httplib::Server> http_;
  std::thread thread_;
};

}  // namespace flit::apps
