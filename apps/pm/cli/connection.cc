#include "flit/apps/pm/cli/connection.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

constexpr uint64_t kMostReplicas = 16;
constexpr Duration kLaggardWait = std::chrono::seconds(1);

// Warns of replicas that need repair, since a command can succeed on a quorum without them.
void WarnAndClose(Endpoint& endpoint, Region& region, const absl::Status& outcome) {
  const Instant give_up = endpoint.Now() + kLaggardWait;
  while (outcome.ok() && endpoint.Now() < give_up &&
         std::ranges::count(region.replicas(), true, &ReplicaInfo::behind) > 0) {
    endpoint.RunOnce(give_up - endpoint.Now());
  }
  for (ReplicaInfo& replica : region.replicas()) {
    if (replica.behind) replica.status = absl::DeadlineExceededError("it has not kept up");
    if (!outcome.ok() || replica.status.ok()) continue;
    apps::PrintNote(absl::StrCat("the replica at ", replica.address,
                                 " needs repair: ", replica.status.message()));
  }
  region.Close();
}

}  // namespace

absl::Status RegionFlags::CheckReplicas() const {
  if (!prefer.empty() && std::ranges::count(connect, prefer) == 0) {
    return apps::UsageError("--prefer must name one of the servers in --connect");
  }
  if (quorum == 0) return absl::OkStatus();
  if (!IsReplicated()) return apps::UsageError("--quorum needs several servers in --connect");
  const size_t servers = std::max<size_t>(connect.size(), 1);
  if (quorum > servers / 2 && quorum <= servers) return absl::OkStatus();
  return apps::UsageError(absl::StrCat("--quorum must be more than half of the ", servers,
                                       " servers, and at most all"));
}

void RegionFlags::AddTo(apps::Command& command) {
  command.Text("--region", "NAME", region, "The region's name");
  ClientFlags::AddTo(command, kDefaultPort);
  transport.AddRdmaTo(command);
  command.Choice("--path", path, {"auto", "rpc", "one-sided", "native"},
                 "How writes travel; auto takes the best that both ends have");
  command.Flag("--replicated", replicated, "Treat even a single server as a set of replicas");
  command.Count("--quorum", quorum, 1, kMostReplicas,
                "Replicas that must answer; by default all for a writer, and most for a reader");
  command.Address("--prefer", prefer, "The replica to believe where no majority decides");
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Start(const RegionFlags& flags) {
  if (absl::Status status = flags.CheckReplicas(); !status.ok()) return status;
  absl::StatusOr<apps::Client> client = flags.Start();
  if (!client.ok()) return client.status();
  return Start(flags, *std::move(client));
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Start(const RegionFlags& flags,
                                                              apps::Client client) {
  absl::StatusOr<std::shared_ptr<Rdma>> port = OpenPort(flags.transport);
  if (!port.ok()) return port.status();
  return std::unique_ptr<Connection>(new Connection(flags, std::move(client), *std::move(port)));
}

OpenOptions Connection::Options(Access access, std::optional<Range> range) const {
  OpenOptions options = {.access = access,
                         .range = range,
                         .rdma = rdma_,
                         .quorum = flags_.quorum,
                         .prefer = flags_.prefer,
                         .timeout = flags_.timeout};
  // Readers always use calls, so one set of flags suits every command.
  for (const Path path : {Path::kRpc, Path::kOneSided, Path::kNative}) {
    if (access == Access::kReadWrite && flags_.path == NameOf(path)) options.path = path;
  }
  return options;
}

absl::StatusOr<Region> Connection::Open(const OpenOptions& options) {
  absl::StatusOr<Region> region =
      flags_.IsReplicated() ? Region::OpenReplicated(endpoint(), servers(), flags_.region, options)
                            : Region::Open(endpoint(), servers().front(), flags_.region, options);
  if (region.ok()) return region;
  return apps::WithContext(
      absl::StrCat("cannot open '", flags_.region, "' at ", absl::StrJoin(servers(), ",")),
      region.status());
}

absl::Status Connection::WithRegion(const OpenOptions& options,
                                    const std::function<absl::Status(Region&)>& use) {
  absl::StatusOr<Region> region = Open(options);
  if (!region.ok()) return region.status();
  absl::Status status = use(*region);
  WarnAndClose(endpoint(), *region, status);
  return status;
}

absl::Status Connection::WithLog(const OpenOptions& options,
                                 const std::function<absl::Status(Log&)>& use,
                                 const LogOptions& log_options) {
  absl::StatusOr<Region> region = Open(options);
  if (!region.ok()) return region.status();
  absl::StatusOr<Log> log = Log::Open(*std::move(region), log_options);
  if (!log.ok()) return log.status();
  absl::Status status = use(*log);
  WarnAndClose(endpoint(), log->region(), status);
  return status;
}

absl::StatusOr<RegionInfo> Connection::Inspect() {
  absl::StatusOr<Region> region = Open(Options(Access::kRead));
  if (!region.ok()) return region.status();
  RegionInfo info = region->info();
  region->Close();
  return info;
}

absl::Status CheckDurable(const RegionInfo& info) {
  if (info.durability != Durability::kNone) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the region is in volatile memory, where nothing is durable; serve it from a disk, or with "
      "--emulated");
}

void DescribeService(const RegionInfo& info, apps::Report& report) {
  report.Set("durability", NameOf(info.durability));
  report.Set("path", NameOf(info.path));
  report.Set("path_reason", info.path_reason);
}

}  // namespace flit::pm::cli
