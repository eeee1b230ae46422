#include <malloc.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/memory_allowance.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/storing_server.h"
#include "flit/apps/common/units.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/service.h"
#include "flit/apps/masstree/tree/census.h"

namespace flit::masstree::cli {
namespace {

constexpr uint64_t kMostThreads = 256;

struct ServeFlags : apps::StoringServerFlags {
  uint64_t threads = 1;
  uint64_t workers = 1;
  std::optional<uint64_t> memory_limit;
};

// The library's defaults let calls take gigabytes, which a small allowance does not have.
void FitBuffers(uint64_t allowed_per_thread, Limits& limits) {
  const size_t share = std::max<size_t>(allowed_per_thread / 32, 4 * kMaxValueBytes);
  limits.max_message_bytes = 2 * kMaxValueBytes;
  for (size_t* const limit : {&limits.reassembly_bytes, &limits.reassembly_bytes_per_session,
                              &limits.retained_bytes, &limits.retained_bytes_per_session}) {
    *limit = std::min(*limit, share);
  }
}

absl::Status RunServe(const ServeFlags& flags) {
  const auto allowance = apps::MemoryAllowance::OfThisProcess();
  // Otherwise each thread reserves address space for a heap of its own, 64 MiB at a time.
  if (allowance.address_space != UINT64_MAX) mallopt(M_ARENA_MAX, 1);
  const uint64_t limit_bytes = flags.memory_limit.value_or(allowance.bytes() / 2 >> 20 << 20);
  MemoryLimit limit(limit_bytes, allowance);
  Tree tree;
  const auto open = [&](ServerOptions& options) {
    options.threads = static_cast<int>(flags.threads);
    options.workers = std::max(static_cast<int>(flags.workers), 1);
    FitBuffers(allowance.bytes() / flags.threads, options.endpoint.limits);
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
  const auto flags = std::make_shared<ServeFlags>();
  apps::Command command = program.Add("serve", "Serve a store, in memory, until SIGINT or SIGTERM",
                                      [flags] { return RunServe(*flags); });
  command.Count("--threads", flags->threads, 1, kMostThreads,
                "Dispatch threads, on consecutive ports; they share the tree");
  command.Count("--workers", flags->workers, 0, kMostThreads,
                "Threads for scans; with 0, scans run on the dispatch threads");
  command.Option("--memory-limit", "SIZE", "",
                 "Refuse puts from this size; by default, half of what the process may use",
                 [&limit = flags->memory_limit](std::string_view text) {
                   const absl::StatusOr<uint64_t> size = apps::ParseSize(text);
                   if (!size.ok()) return size.status();
                   limit = *size;
                   return *size > 0 ? absl::OkStatus()
                                    : absl::InvalidArgumentError("it must be more than 0");
                 });
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::masstree::cli
