// `flit-masstree serve`.

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/service.h"
#include "flit/apps/masstree/tree/census.h"
#include "flit/apps/startup/storing_server.h"
#include "flit/apps/support/errors.h"

namespace flit::masstree::cli {
namespace {

constexpr uint64_t kMostThreads = 256;

struct ServeFlags : apps::StoringServerFlags {
  uint64_t threads = 1;
  uint64_t workers = 1;
  std::optional<uint64_t> memory_limit;
};

absl::Status RunServe(const ServeFlags& flags) {
  const apps::MemoryAllowance allowance = apps::PrepareServerMemory();
  const uint64_t limit_bytes = flags.memory_limit.value_or(allowance.bytes() / 2 >> 20 << 20);
  MemoryLimit limit(limit_bytes, allowance);
  Tree tree;
  const auto open = [&](ServerOptions& options) {
    options.threads = static_cast<int>(flags.threads);
    options.workers = std::max(static_cast<int>(flags.workers), 1);
    options.endpoint.limits.max_message_bytes = 2 * kMaxValueBytes;
    apps::CapCallBuffers(
        options.endpoint.limits,
        std::max<size_t>(allowance.bytes() / flags.threads / 32, 4 * kMaxValueBytes));
    return absl::OkStatus();
  };
  const auto serve = [&](Endpoint& endpoint, int shard) {
    Serve(endpoint, tree,
          {.threads = static_cast<uint32_t>(flags.threads),
           .shard = static_cast<uint32_t>(shard),
           .workers = static_cast<uint32_t>(flags.workers)},
          &limit);
  };
  const auto warn = [&] {
    apps::PrintNote(absl::StrCat("the store is in memory, up to ", apps::FormatSize(limit_bytes),
                                 ": it is lost when this stops"));
  };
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
  auto [command, flags] =
      program.Add("serve", "Serve a store, in memory, until SIGINT or SIGTERM", RunServe);
  command.Count("--threads", flags->threads, 1, kMostThreads,
                "Dispatch threads, on consecutive ports; they share the tree");
  command.Count("--workers", flags->workers, 0, kMostThreads,
                "Threads for scans; with 0, scans run on the dispatch threads");
  command.OptionalSize("--memory-limit", flags->memory_limit, 1,
                       "Refuse puts from this size; by default, half of what the process may use");
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::masstree::cli
