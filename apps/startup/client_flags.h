// The flags that name a server, and the start of a client from them.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/rpc/endpoint.h"

namespace flit::apps {

// HOST:PORT, or several that differ, with commas.
absl::Status ParseServers(std::string_view text, std::vector<std::string>& servers);

struct Client {
  Endpoint endpoint;
  std::vector<std::string> servers;  // At least one, as the endpoint should be given them.
};

struct ClientFlags {
  // Without --connect, the server is on loopback at `port`.
  void AddTo(Command& command, uint16_t port);
  // The same, but --connect takes only one.
  void AddForOneServerTo(Command& command, uint16_t port, const std::string& help);
  // For a command that prints a report.
  void AddJsonTo(Command& command);

  // Starts the device, so call it once. The endpoint logs nothing: errors come as statuses.
  absl::StatusOr<Client> Start(Duration spin = EndpointOptions().spin) const;

  // For a benchmark, in place of Start. Runs `measure` against the server that --connect names.
  // Without one it starts `subcommand` of this program with `server_flags`, pins both processes,
  // and stops that server afterwards.
  absl::Status RunBenchmark(const std::string& subcommand, std::vector<std::string> server_flags,
                            const std::function<absl::Status(Client&)>& measure) const;

  TransportFlags transport;
  std::vector<std::string> connect;  // Empty if it was not given.
  uint16_t default_port = 0;
  Duration timeout = std::chrono::seconds(10);
  bool json = false;

 private:
  void AddOthersTo(Command& command, uint16_t port);
};

}  // namespace flit::apps
