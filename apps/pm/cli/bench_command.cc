// `flit-pm bench`: its flags, and the choice of a range that is safe to overwrite.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/pm/cli/benchmarks.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/pm/cli/connection.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

constexpr uint64_t kLargestSize = 1 << 20;
constexpr uint64_t kLargestWindow = 4096;
constexpr uint64_t kWriteRangeBytes = kLargestSize;
constexpr uint64_t kAppendRangeBytes = 32 << 20;
constexpr uint64_t kLargestReplica = 256 << 20;

struct BenchFlags : RegionFlags {
  bool appends() const { return mode == "append"; }
  uint64_t range_bytes() const { return appends() ? kAppendRangeBytes : kWriteRangeBytes; }

  std::string mode = "write";
  Workload workload;
  std::string directory;
  bool overwrite = false;
  bool no_verify = false;
};

// The part of the region to use, and its epoch when that was found to be blank.
absl::StatusOr<OpenOptions> ChooseRange(const BenchFlags& flags, Connection& connection) {
  const absl::StatusOr<RegionInfo> info = connection.Inspect();
  if (!info.ok()) return info.status();
  if (absl::Status status = CheckDurable(*info); !status.ok()) return status;
  Range range = info->range;
  if (!flags.IsReplicated()) range.length = std::min(range.length, flags.range_bytes());
  if (range.length > kLargestReplica) {
    return absl::FailedPreconditionError(
        "replicas are opened whole, so bench needs some of at most " +
        apps::FormatSize(kLargestReplica));
  }
  if (range.length < flags.workload.size) {
    return absl::OutOfRangeError(
        absl::StrCat("--size is over the region's ", range.length, " bytes"));
  }
  OpenOptions options = connection.Options(Access::kReadWrite, range);
  if (flags.overwrite) return options;

  std::string bytes(range.length, '\0');
  const absl::Status read = connection.WithRegion(
      connection.Options(Access::kRead, range),
      [&](Region& region) { return region.Read(range.offset, apps::AsWritableBytes(bytes)); });
  if (!read.ok()) return read;
  if (bytes.find_first_not_of('\0') != std::string::npos) {
    return absl::FailedPreconditionError(
        absl::StrCat("bench would destroy the data in ", range.length, " bytes from offset ",
                     range.offset, "; name a blank region, or give --overwrite"));
  }
  options.if_epoch = info->epoch;
  return options;
}

absl::Status Erase(Region& region) {
  const Range range = region.info().range;
  const absl::Status written = region.Write(range.offset, std::vector<std::byte>(range.length));
  return written.ok() ? region.Drain() : written;
}

// Leaves the range blank, so that the next run may use it.
absl::Status Measure(const BenchFlags& flags, Connection& connection, OpenOptions options,
                     apps::Report& report) {
  const auto finish = [&](Region& region, absl::Status status) {
    DescribeService(region.info(), report);
    status.Update(Erase(region));
    return status;
  };
  if (!flags.appends()) {
    options.mirror = true;
    Session session = connection.endpoint().Connect(connection.servers().front());
    return connection.WithRegion(options, [&](Region& region) {
      return finish(region, MeasureWrites(flags.workload, region, session, report));
    });
  }
  if (flags.overwrite) {
    if (absl::Status status = connection.WithRegion(options, Erase); !status.ok()) return status;
  }
  const auto measure = [&](Log& log) {
    return finish(log.region(), MeasureAppends(flags.workload, connection.endpoint(), log, report));
  };
  return connection.WithLog(options, measure, {.verify = !flags.no_verify});
}

absl::Status RunClient(const BenchFlags& flags, apps::Client& client) {
  const auto connection = Connection::Start(flags, std::move(client));
  if (!connection.ok()) return connection.status();
  const absl::StatusOr<OpenOptions> options = ChooseRange(flags, **connection);
  if (!options.ok()) return options.status();

  apps::Report report;
  report.Set("mode", flags.mode);
  flags.transport.Describe(report);
  report.Set("size", flags.workload.size);
  absl::Status status = Measure(flags, **connection, *options, report);
  if (status.ok()) report.Print(flags.json);
  return status;
}

absl::Status RunWithOwnServer(BenchFlags flags) {
  // A signal must not end the process before the directory is removed.
  apps::CatchStopSignals();
  const bool emulated = flags.directory.empty();
  const auto directory =
      apps::TemporaryDirectory::Create("flit-pm-bench", emulated ? "/dev/shm" : flags.directory);
  if (!directory.ok()) return directory.status();
  flags.region = "bench";
  std::vector<std::string> words = {
      "--create",
      absl::StrCat("--region=bench=", directory->PathOf("bench"), ":", flags.range_bytes())};
  if (emulated) words.emplace_back("--emulated");
  if (flags.path != "auto") words.emplace_back("--allow-cleartext-rdma");
  return flags.RunBenchmark("serve", words, std::bind_front(RunClient, flags));
}

absl::Status Bench(const BenchFlags& flags) {
  if (flags.connect.empty() != flags.region.empty()) {
    return apps::UsageError("give both --connect and --region, or neither");
  }
  if (flags.workload.size == 0) return apps::UsageError("--size must be at least 1");
  if (absl::Status status = flags.CheckReplicas(); !status.ok()) return status;
  if (flags.connect.empty()) return RunWithOwnServer(flags);
  return flags.RunBenchmark("serve", {}, std::bind_front(RunClient, flags));
}

}  // namespace

void AddBenchCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "bench", "Measure writes or appends; without --connect, on a server of its own", Bench);
  command.Choice("--mode", flags->mode, {"write", "append"},
                 "A write and drain against a plain call, or many appends against one at a time");
  command.Size("--size", flags->workload.size, kLargestSize, "Bytes in each write or record");
  command.Count("--window", flags->workload.window, 1, kLargestWindow, "Appends in flight");
  command.Time("--duration", flags->workload.duration, std::chrono::milliseconds(1),
               "For both sides of the comparison together");
  command.Text("--dir", "DIRECTORY", flags->directory,
               "Serve a file in this directory, not emulated memory in /dev/shm");
  command.Flag("--overwrite", flags->overwrite, "With --connect, destroy what the region holds");
  command.Flag("--no-verify", flags->no_verify, "Append without checking the persistent copy");
  flags->AddJsonTo(command);
  flags->AddTo(command);
  command.Exclusive("--dir", "--connect");
}

}  // namespace flit::pm::cli
