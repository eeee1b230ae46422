// The flags that give TLS to the gateway's gRPC side.
#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"

namespace flit::apps::gateway {

struct TlsFlags {
  void AddTo(Command& command);

  bool given() const { return on || !certificate.empty() || !key.empty() || !authority.empty(); }
  // These read and check the files. With no flag given, they give credentials for cleartext.
  absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ForServer() const;
  absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ForClient() const;

  bool on = false;
  std::string certificate;
  std::string key;
  std::string authority;
};

}  // namespace flit::apps::gateway
