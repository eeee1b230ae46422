// The flags that say which node of which cluster a directory is for.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/raft/server/replica.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::raft::cli {

struct NodeFlags {
  void AddNodeTo(apps::Command& command) {
    command.Option(
        "--id", "N", "", "This node's place in --peers, from 0", [this](std::string_view text) {
          return absl::SimpleAtoi(std::string(text), &replica.id) && replica.id != kNobody
                     ? absl::OkStatus()
                     : absl::InvalidArgumentError("give a whole number");
        });
    command.Option(
        "--peers", "HOST:PORT[,...]", "",
        "The addresses with which the cluster begins, in the same order on each node",
        [this](std::string_view text) { return apps::ParseServers(text, replica.peers); });
    command.Text("--dir", "DIRECTORY", directory, "This node's data; made if it is missing");
    command.Text("--cluster", "NAME", replica.cluster,
                 "The same on every node; with one, --peers may give other addresses until the "
                 "members change");
  }

  absl::Status CheckNode() const {
    if (!replica.peers.empty() && replica.id == kNobody)
      return apps::UsageError("--peers needs --id");
    if (const absl::Status status = Replica::Check(replica); !status.ok())
      return apps::UsageError(std::string(status.message()));
    for (const std::string& peer : replica.peers) {
      if (replica.peers.size() == 1 || internal::ParsePeerAddress(peer).ok()) continue;
      return apps::UsageError(absl::StrCat("--peers: the other nodes cannot reach '", peer,
                                           "'; give a host, and a port other than 0"));
    }
    return absl::OkStatus();
  }

  ReplicaOptions replica;
  std::string directory;
};

}  // namespace flit::raft::cli
