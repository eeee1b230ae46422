#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/common/command_line.h"
#include "flit/apps/common/transport_flags.h"
#include "flit/rpc/endpoint.h"

namespace flit::apps {

// HOST:PORT, or several that differ, with commas.
absl::Status ParseServers(std::string_view text, std::vector<std::string>& servers);

struct Client {
  Endpoint endpoint;
  std::vector<std::string> servers;  // At least one, as the endpoint should be given them.
};

// What the clients of a storing server take.
struct ClientFlags {
  // Without --connect, the server is on loopback at `port`.
  void AddTo(Command& command, uint16_t port);
  // The same, but --connect takes only one.
  void AddForOneServerTo(Command& command, uint16_t port, const std::string& help);
  // For a command that prints a report.
  void AddJsonTo(Command& command);

  // Starts the device, so call it once. The endpoint logs nothing: errors come as statuses.
  absl::StatusOr<Client> Start(Duration spin = EndpointOptions().spin) const;

  TransportFlags transport;
  std::vector<std::string> connect;  // Empty if it was not given.
  uint16_t default_port = 0;
  Duration timeout = std::chrono::seconds(10);
  bool json = false;

 private:
  void AddOthersTo(Command& command, uint16_t port);
};

}  // namespace flit::apps
