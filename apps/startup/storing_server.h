// What the three services' `serve` commands share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "flit/apps/cli/command_line.h"
#include "flit/apps/startup/server_flags.h"
#include "flit/apps/support/memory_allowance.h"
#include "flit/rpc/server.h"

namespace flit::apps {

// ServerFlags, with --insecure and --metrics.
struct StoringServerFlags : ServerFlags {
  void AddTo(Command& command, uint16_t port);

  std::string metrics;
};

// The steps that differ among the servers that store data. Only `serve` is required.
struct StoringServer {
  // Opens the data, once the flags have been accepted and the device started. It may change the
  // options, for instance to ask for more threads.
  std::function<absl::Status(ServerOptions& options)> open = {};
  Server::Setup serve = {};
  // Runs on the calling thread, once the server has said where it listens.
  std::function<void()> announced = {};
  // Answers SIGHUP, on the calling thread, instead of KeyFlags::Reload.
  std::function<void(const Server& server)> reload = {};
  // Gives the service's own metrics, in Prometheus's format, on the first dispatch thread.
  std::function<std::string()> metrics = {};
  // Runs on the calling thread once a stop is requested, while the server still serves.
  std::function<void(const Server& server)> before_shutdown = {};
};

// A server's whole life: refuses to serve other hosts without a key, starts, says where it listens,
// waits for SIGINT or SIGTERM, and shuts down. Dispatch threads are pinned only with --cpu. Passing
// the limit on file sizes is an error from write, not a fatal signal. Output is queued, as
// server_output.h describes.
absl::Status RunStoringServer(const StoringServerFlags& flags, const StoringServer& hooks);

// Gives the memory that this process may use. Under a limit on address space, also makes all
// threads share one heap, since each would reserve 64 MiB at a time for its own.
MemoryAllowance PrepareServerMemory();

// Lowers each limit on the buffers of calls to `bytes`. The defaults allow gigabytes.
void CapCallBuffers(Limits& limits, size_t bytes);

// Runs `task` on a dispatch thread, from any other, and waits for its result.
absl::Status RunOnShard(const Server& server, int shard, const std::function<absl::Status()>& task);

}  // namespace flit::apps
