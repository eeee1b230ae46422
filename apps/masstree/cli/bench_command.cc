// `flit-masstree bench`.

#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/masstree/bench/fill.h"
#include "flit/apps/masstree/bench/local.h"
#include "flit/apps/masstree/bench/traffic.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/later.h"
#include "flit/base/environment.h"

namespace flit::masstree::cli {
namespace {

constexpr uint64_t kMostKeys = 1'000'000'000;
constexpr uint64_t kLargestWindow = 4096;
constexpr uint64_t kMostWorkers = 256;

struct BenchFlags : apps::ClientFlags {
  std::string mix = "paper";
  bench::Workload workload;
  uint64_t scan_length = 0;
  uint64_t workers = 1;
  Duration duration = std::chrono::seconds(3);
  bool local = false;
};

bench::Workload WorkloadOf(const BenchFlags& flags) {
  bench::Workload workload = flags.workload;
  workload.mix = bench::Mix::Named(flags.mix);
  if (flags.scan_length > 0) workload.mix.scan_length = flags.scan_length;
  workload.seed = internal::RandomNumber();
  workload.only_writer = flags.connect.empty();
  return workload;
}

// Refuses at once a run that would make the kernel kill a process for lack of memory, minutes
// later.
absl::Status CheckFitsHere(const BenchFlags& flags) {
  constexpr uint64_t kClientBytesPerKey = 8;
  constexpr uint64_t kStoreBytesPerKey = 100;  // With room for the baseline of --local.
  const uint64_t stored = flags.connect.empty() ? kStoreBytesPerKey + flags.workload.value_size : 0;
  const uint64_t needed = flags.workload.keys * (kClientBytesPerKey + stored);
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (needed <= memory) return absl::OkStatus();
  return apps::UsageError(absl::StrCat("these keys and values need about ", needed >> 20,
                                       " MiB, and this machine has ", memory >> 20));
}

absl::Status Measure(const BenchFlags& flags, Endpoint& endpoint, const std::string& address) {
  std::vector<Client> clients;
  clients.emplace_back(endpoint, address);
  const auto shape = apps::Block<absl::StatusOr<ServerShape>>(
      endpoint, [&](auto done) { clients.front().Describe(std::move(done)); });
  if (!shape.ok()) return shape.status();
  const bench::Workload workload = WorkloadOf(flags);
  for (uint32_t i = 1; i < std::min<uint64_t>(shape->threads, workload.window); ++i) {
    const absl::StatusOr<std::string> other =
        AddressOfShard(address, *shape, (shape->shard + i) % shape->threads);
    if (!other.ok()) return other.status();
    clients.emplace_back(endpoint, *other);
  }
  absl::Status status = bench::Fill(endpoint, clients.front(), workload.keys, workload.value_size);
  if (!status.ok()) return status;

  bench::Traffic traffic(workload, endpoint, clients);
  status = traffic.Run(flags.duration / 10);  // To warm up.
  if (status.ok()) status = traffic.Run(flags.duration);
  if (!status.ok()) return status;
  apps::Report report;
  report.Set("workload", flags.mix);
  flags.transport.Describe(report);
  report.Set("keys", workload.keys);
  report.Set("value_size", workload.value_size);
  report.Set("window", workload.window);
  report.Set("threads", uint64_t{shape->threads});
  report.Set("workers", uint64_t{shape->workers});
  traffic.Describe(report);
  report.Print(flags.json);
  return absl::OkStatus();
}

absl::Status RunLocally(const BenchFlags& flags) {
  apps::CatchStopSignals();
  apps::Report report;
  report.Set("keys", flags.workload.keys);
  absl::Status status = bench::MeasureLocally(flags.workload.keys, flags.duration, report);
  if (status.ok()) report.Print(flags.json);
  return status;
}

absl::Status Bench(const BenchFlags& flags) {
  if (flags.workload.value_size < bench::kWordBytes) {
    return apps::UsageError("--value-size must be at least 8, so that values can be checked");
  }
  if (flags.scan_length > 0 && bench::Mix::Named(flags.mix).scans == 0) {
    return apps::UsageError("--scan-length needs a workload with scans: paper or e");
  }
  if (absl::Status status = flags.transport.Check(); !status.ok()) return status;
  if (absl::Status status = CheckFitsHere(flags); !status.ok()) return status;
  if (flags.local) return RunLocally(flags);
  return flags.RunBenchmark(
      "serve", {absl::StrCat("--workers=", flags.workers)},
      [&](apps::Client& link) { return Measure(flags, link.endpoint, link.servers.front()); });
}

}  // namespace

void AddBenchCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("bench", "Measure a workload; without --connect, on a server of its own", Bench);
  bench::Workload& workload = flags->workload;
  command.Choice("--workload", flags->mix, {"paper", "get", "a", "b", "c", "e"},
                 "99% GET and 1% SCAN, GET alone, or one of YCSB's, with Zipfian keys");
  command.Count("--keys", workload.keys, 1, kMostKeys, "How many 8-byte keys to store first");
  command.Size("--value-size", workload.value_size, kMaxValueBytes, "Bytes in each value");
  command.Count("--scan-length", flags->scan_length, 1, kMostKeys,
                "Pairs in a scan, if not 128; with e, the most, if not 100");
  command.Count("--window", workload.window, 1, kLargestWindow, "Operations in flight");
  command.Time("--duration", flags->duration, std::chrono::milliseconds(1), "How long to measure");
  command.Count("--workers", flags->workers, 0, kMostWorkers,
                "Of its own server; with 0, scans run on the dispatch thread");
  command.Flag("--local", flags->local, "Make no calls: measure the tree beside absl::btree_map");
  flags->AddJsonTo(command);
  flags->AddForOneServerTo(command, kDefaultPort, "Any dispatch thread of a server to measure");
  command.Exclusive("--workers", "--connect");
  for (const char* other : {"--workload", "--value-size", "--scan-length", "--window", "--workers",
                            "--connect", "--transport"}) {
    command.Exclusive("--local", other);
  }
}

}  // namespace flit::masstree::cli
