// `flit-raft bench`.

#include <sched.h>

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/harness/own_server.h"
#include "flit/apps/harness/plain_call.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/load.h"
#include "flit/apps/raft/cli/local_cluster.h"
#include "flit/apps/raft/cli/own_cluster.h"
#include "flit/apps/raft/cli/polled_followers.h"
#include "flit/apps/raft/cli/survey.h"
#include "flit/apps/startup/client_flags.h"

namespace flit::raft::cli {
namespace {

// Four processes and their disk threads share the CPUs, so none may spin.
constexpr Duration kDurableSpin = Duration::zero();

struct BenchFlags : apps::ClientFlags {
  Workload workload;
  std::string directory;
};

// Prints the figures even of a run that failed.
absl::Status Conclude(const BenchFlags& flags, Load& load, absl::Status status,
                      const apps::Report& extra) {
  if (absl::IsCancelled(status)) return status;
  if (status.ok()) status = load.ReadBack();
  apps::Report report = extra;
  report.Set("transport", flags.transport.name);
  report.Set("key_size", flags.workload.key_size);
  report.Set("value_size", flags.workload.value_size);
  report.Set("window", flags.workload.window);
  load.Describe(report);
  report.Print(flags.json);
  return status;
}

absl::Status RunClient(const BenchFlags& flags, Duration spin, apps::Report report = {}) {
  absl::StatusOr<apps::Client> link = flags.Start(spin);
  if (!link.ok()) return link.status();
  Client client(link->endpoint, link->servers, flags.timeout);
  Load load(flags.workload, client, [&] { link->endpoint.RunOnce(); });
  if (absl::Status status = load.Begin(); !status.ok()) return status;
  const Survey survey = Survey::Take(link->endpoint, link->servers);
  if (survey.leader) report.Set("storage", StorageOf(*survey.nodes[*survey.leader].status));
  return Conclude(flags, load, load.RunAll(), report);
}

absl::Status RunDurable(BenchFlags flags) {
  const auto directory = apps::TemporaryDirectory::Create("flit-raft-bench", flags.directory);
  if (!directory.ok()) return directory.status();
  // --volatile is safe: the data is thrown away, and the report says where it was.
  const auto words =
      flags.transport.ForChild({"--volatile", "--spin=" + apps::FormatTime(kDurableSpin)});
  auto cluster = LocalCluster::Start(apps::OwnExecutable(), directory->path(), words);
  if (!cluster.ok()) return cluster.status();
  flags.connect = cluster->addresses();
  apps::Report report;
  report.Set("placement", "three nodes and the client are processes that sleep when idle");
  const absl::Status status = RunClient(flags, kDurableSpin, report);
  // A node's death explains whatever else went wrong.
  const absl::Status alive = cluster->CheckAlive();
  return alive.ok() ? status : alive;
}

// Only the client's endpoint is polled during plain calls, so that they are true round trips.
absl::Status CompareWithPlainCalls(Load& load, PolledFollowers& followers, Session& leader,
                                   apps::Report& report) {
  const std::string request = load.SampleRequest();
  const auto call = [&] {
    return leader.CallBlocking(apps::kPlainCall, leader.Copy(request)).status();
  };
  const auto operations = [&](bool warming_up) -> absl::StatusOr<double> {
    if (warming_up) return 0.0;  // Skip the warm-up, so that all of a small --count is measured.
    absl::StatusOr<double> median = load.RunSlice(apps::kLatencySlice);
    // A commit needs only one follower. The other must not be left with a call unanswered.
    while (followers.Poll()) {
    }
    return median;
  };
  apps::Histogram calls;
  const absl::StatusOr<apps::Comparison> times =
      apps::Compare(load.FractionDone(), operations, apps::Timed(calls, call));
  if (!times.ok()) return times.status();
  apps::Describe(calls, "plain_call.", report);
  report.Set("ratio_to_plain_call", times->ratio);
  return absl::OkStatus();
}

absl::Status RunBesideFollowers(const BenchFlags& flags, const std::vector<std::string>& peers,
                                const apps::OwnServer& leader) {
  const bool shares_cpu = leader.shares_cpu();
  absl::StatusOr<apps::Client> link = flags.Start(shares_cpu ? Duration::zero() : kForever);
  if (!link.ok()) return link.status();
  PolledFollowers followers;
  if (absl::Status status = followers.Start(flags.transport.Options(), peers); !status.ok()) {
    return status;
  }
  if (absl::Status status = leader.PinClient(); !status.ok()) return status;

  Client client(link->endpoint, link->servers, flags.timeout);
  Load load(flags.workload, client, [&] {
    link->endpoint.Poll();
    if (!followers.Poll() && shares_cpu) sched_yield();
  });
  if (absl::Status status = load.Begin(); !status.ok()) return status;
  apps::Report report;
  report.Set("placement", shares_cpu ? "the leader, the followers and the client share one CPU"
                                     : "the leader polls on one CPU; one thread on another polls "
                                       "the client and both followers in turn");
  report.Set("storage", "memory");
  Session session = link->endpoint.Connect(leader.address());
  const absl::Status status = CompareWithPlainCalls(load, followers, session, report);
  return Conclude(flags, load, status, report);
}

absl::Status RunInMemory(BenchFlags flags) {
  const absl::StatusOr<ReservedPorts> ports = ReservedPorts::Find(LocalCluster::kNodes);
  if (!ports.ok()) return ports.status();
  const std::vector<std::string>& peers = ports->addresses;
  // A long timeout, since the followers are silent whenever this thread is held up.
  const auto words = flags.transport.ForChild(
      {"--in-memory", "--bootstrap", "--id=0", "--peers=" + absl::StrJoin(peers, ","),
       "--listen=" + peers.front(), "--election-timeout=500ms"});
  absl::StatusOr<apps::OwnServer> leader = apps::OwnServer::Start("serve", words);
  if (!leader.ok()) return leader.status();
  flags.connect = {leader->address()};
  const absl::Status status = RunBesideFollowers(flags, peers, *leader);
  const absl::Status alive = leader->CheckAlive();
  return alive.ok() ? status : alive;
}

absl::Status Bench(const BenchFlags& flags) {
  if (absl::Status status = flags.workload.Check(); !status.ok()) return status;
  if (!flags.connect.empty()) return RunClient(flags, EndpointOptions().spin);
  if (absl::Status status = CheckReachesLocalCluster(flags.transport); !status.ok()) return status;
  apps::CatchStopSignals();
  return flags.directory.empty() ? RunInMemory(flags) : RunDurable(flags);
}

}  // namespace

void AddBenchCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("bench", "Measure PUTs; without --connect, on three nodes of its own", Bench);
  Workload& workload = flags->workload;
  command.Size("--key-size", workload.key_size, kMaxKeyBytes, "Bytes in each key");
  command.Size("--value-size", workload.value_size, kMaxValueBytes, "Bytes in each value");
  command.Count("--keys", workload.keys, 1, UINT64_MAX, "How many keys to choose from");
  command.Count("--window", workload.window, 1, kLanes, "Operations in flight");
  command.Probability("--reads", workload.reads, "The share of operations that are GETs");
  command.Time("--duration", workload.duration, std::chrono::milliseconds(1), "How long to run");
  command.Count("--count", workload.count, 1, UINT64_MAX, "Run this many operations instead");
  command.Exclusive("--duration", "--count");
  command.Text("--dir", "DIRECTORY", flags->directory,
               "Start durable nodes under this directory, not nodes in memory");
  flags->AddJsonTo(command);
  flags->AddTo(command, kDefaultPort);
  command.Exclusive("--dir", "--connect");
}

}  // namespace flit::raft::cli
