// The command line of flit-gateway.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "flit/apps/gateway/tls.h"
#include "flit/apps/schema/schema_flags.h"
#include "flit/apps/startup/transport_flags.h"

namespace flit::apps::gateway {

struct Flags {
  void AddTo(Command& command);

  // Refuses to take calls from other hosts, unless they are protected or the user has said so.
  absl::Status CheckMayListen(const std::string& address) const;
  EndpointOptions FlitOptions() const;
  // Null if the services are to come by reflection.
  absl::StatusOr<std::shared_ptr<const Schema>> LoadFiles() const;

  // At most one of these three is set by --connect.
  std::vector<std::string> servers;
  std::string dns_name;
  std::string list_file;

  std::string listen;
  bool to_grpc = false;
  bool grpc_health = false;
  bool insecure = false;
  uint64_t threads = 1;
  uint64_t max_message = Limits().max_message_bytes;
  // A gateway often shares its host with the server, from which polling would take a processor.
  Duration spin = {};
  Duration grace = std::chrono::seconds(5);
  TlsFlags tls;
  SchemaFlags files;
  TransportFlags transport;
};

// Each serves until SIGINT or SIGTERM.
absl::Status ServeGrpcClients(const Flags& flags);
absl::Status ServeFlitClients(const Flags& flags);

// Room for Flit's metadata and a status's details together, once gRPC has them in base64.
inline constexpr int kMostGrpcMetadataBytes = 64 << 10;

}  // namespace flit::apps::gateway
