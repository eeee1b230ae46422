#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/common/command_line.h"
#include "flit/apps/common/server_flags.h"
#include "flit/rpc/server.h"

namespace flit::apps {

// ServerFlags, with --insecure and --metrics.
struct StoringServerFlags : ServerFlags {
  void AddTo(Command& command, uint16_t port);

  std::string metrics;
};

// What one storing server does that another does not. Only `serve` is required.
struct StoringServer {
  // Opens the data, once the flags have been accepted and the device started. It may change the
  // options, for instance to ask for more threads.
  std::function<absl::Status(ServerOptions& options)> open = {};
  Server::Setup serve = {};
  // Runs on the calling thread, once the server has said where it listens.
  std::function<void()> announced = {};
  // Answers SIGHUP, on the calling thread, instead of KeyFlags::Reload.
  std::function<void(const Server& server)> reload = {};
};

// A server's whole life: refuses to serve other hosts without a key, starts, says where it listens,
// waits for SIGINT or SIGTERM, and shuts down. Dispatch threads are pinned only with --cpu. Passing
// the limit on file sizes is an error from write, not a fatal signal. Output is queued, as
// server_output.h describes.
absl::Status RunStoringServer(const StoringServerFlags& flags, const StoringServer& hooks);

// Runs `task` on a dispatch thread, from any other, and waits for its result.
absl::Status RunOnShard(const Server& server, int shard, const std::function<absl::Status()>& task);

}  // namespace flit::apps
