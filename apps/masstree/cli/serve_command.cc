#include <algorithm>
#include <memory>

#include "flit/apps/common/errors.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/storing_server.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/service.h"
#include "flit/apps/masstree/tree/census.h"

namespace flit::masstree::cli {
namespace {

constexpr uint64_t kMostThreads = 256;

struct ServeFlags : apps::StoringServerFlags {
  uint64_t threads = 1;
  uint64_t workers = 1;
};

absl::Status RunServe(const ServeFlags& flags) {
  Tree tree;
  const auto open = [&](ServerOptions& options) {
    options.threads = static_cast<int>(flags.threads);
    options.workers = std::max(static_cast<int>(flags.workers), 1);
    return absl::OkStatus();
  };
  const auto serve = [&](Endpoint& endpoint, int shard) {
    Serve(endpoint, tree,
          {.threads = static_cast<uint32_t>(flags.threads),
           .shard = static_cast<uint32_t>(shard),
           .workers = static_cast<uint32_t>(flags.workers)});
  };
  const auto warn = [] { apps::PrintNote("the store is in memory: it is lost when this stops"); };
  const absl::Status status =
      apps::RunStoringServer(flags, {.open = open, .serve = serve, .announced = warn});
  if (!status.ok()) return status;
  const absl::StatusOr<Census> census = TakeCensus(tree);
  if (!census.ok()) return census.status();
  apps::Report report;
  report.Set("keys", census->keys);
  report.Set("tree_bytes", census->bytes);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddServeCommand(apps::Program& program) {
  const auto flags = std::make_shared<ServeFlags>();
  apps::Command command = program.Add("serve", "Serve a store, in memory, until SIGINT or SIGTERM",
                                      [flags] { return RunServe(*flags); });
  command.Count("--threads", flags->threads, 1, kMostThreads,
                "Dispatch threads, on consecutive ports; they share the tree");
  command.Count("--workers", flags->workers, 0, kMostThreads,
                "Threads for scans; with 0, scans run on the dispatch threads");
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::masstree::cli
