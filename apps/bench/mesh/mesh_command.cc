// `flit-bench mesh`, in which every process calls all the others.

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/bench/calls/call_loop.h"
#include "flit/apps/bench/calls/client.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/calls/service.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/mesh/barrier.h"
#include "flit/apps/bench/mesh/hosts.h"
#include "flit/apps/bench/mesh/rank.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/disk/crc32c.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr size_t kLargestHostsFile = 4 << 20;
constexpr Duration kLeavingGrace = std::chrono::seconds(5);

struct MeshFlags {
  ClientOptions client;
  std::string hosts;
  std::optional<uint64_t> rank;
  uint64_t port = kDefaultPort;
  std::string listen_host;
  Duration wait = std::chrono::minutes(1);
};

// The ranks, and this process's place among them.
struct Mesh {
  std::vector<std::string> Addresses() const {
    std::vector<std::string> addresses;
    addresses.reserve(hosts.size());
    for (const internal::HostPort& host : hosts) addresses.push_back(FormatHostPort(host));
    return addresses;
  }

  // The other ranks, starting from the next one, so that not all ranks call the same peer first.
  std::vector<std::string> Peers() const {
    std::vector<std::string> peers = Addresses();
    std::ranges::rotate(peers, peers.begin() + static_cast<ptrdiff_t>(rank));
    peers.erase(peers.begin());
    return peers;
  }

  bool IsOversubscribed() const {
    return std::ranges::count(hosts, hosts[rank].host, &internal::HostPort::host) >
           sysconf(_SC_NPROCESSORS_ONLN);
  }

  std::vector<internal::HostPort> hosts;
  size_t rank;
};

absl::StatusOr<Mesh> ReadMesh(const MeshFlags& flags) {
  const absl::StatusOr<std::string> text = apps::ReadWhole(flags.hosts, kLargestHostsFile);
  if (!text.ok()) return text.status();
  auto hosts = ParseHosts(*text, static_cast<uint16_t>(flags.port));
  if (!hosts.ok())
    return apps::UsageError(absl::StrCat(flags.hosts, ": ", hosts.status().message()));
  const absl::StatusOr<size_t> rank = FindRank(flags.rank, hosts->size());
  if (!rank.ok()) return rank.status();
  if ((hosts->size() - 1) * flags.client.workload.sessions > kMostSessions) {
    return apps::UsageError(
        absl::StrCat("--sessions times the other ranks may be at most ", kMostSessions));
  }
  return Mesh{*std::move(hosts), *rank};
}

absl::StatusOr<Endpoint> Listen(const MeshFlags& flags, const Mesh& mesh, bool shares_cpu) {
  internal::HostPort own = mesh.hosts[mesh.rank];
  if (!flags.listen_host.empty()) own.host = flags.listen_host;
  const auto address = flags.client.transport.PrepareServer(FormatHostPort(own), own.port);
  if (!address.ok()) return address.status();
  absl::StatusOr<EndpointOptions> options = flags.client.ForEndpoint(shares_cpu);
  if (!options.ok()) return options.status();
  options->listen = *address;
  return Endpoint::Create(*options);
}

uint32_t Fingerprint(const ClientOptions& client, const Mesh& mesh) {
  const Workload& workload = client.workload;
  const std::string terms =
      absl::StrCat(absl::StrJoin(mesh.Addresses(), " "), " ", workload.size, " ", workload.window,
                   " ", workload.sessions, " ", client.length.duration.count());
  return apps::Crc32c(terms);
}

absl::StatusOr<apps::Report> AddUp(const std::vector<std::string>& json_of_each_rank) {
  apps::Report total;
  for (const std::string& json : json_of_each_rank) {
    const absl::StatusOr<apps::Report> rank = apps::Report::FromJson(json);
    if (!rank.ok()) return rank.status();
    const double rate = rank->Number("calls_per_s").value_or(0);
    total.Set("calls_per_s", total.Number("calls_per_s").value_or(0) + rate);
    total.Set("least_calls_per_s",
              std::min(total.Number("least_calls_per_s").value_or(rate), rate));
    for (const std::string key : {"p50_us", "p99_us", "p999_us"}) {
      if (const std::optional<double> time = rank->Number(key)) {
        total.Set("worst_" + key, std::max(total.Number("worst_" + key).value_or(0), *time));
      }
    }
    for (const char* key : {"completed", "failed", "corrupt", "retransmits", "handler_runs"}) {
      total.Set(key, total.Count(key).value_or(0) + rank->Count(key).value_or(0));
    }
  }
  return total;
}

// Waits until no rank is calling any more. On rank 0, adds their total to `report`.
absl::Status Conclude(const MeshFlags& flags, Barrier& barrier, Endpoint& endpoint,
                      const Service& service, apps::Report& report) {
  if (const auto done = barrier.Meet(endpoint, "", flags.wait); !done.ok()) return done.status();
  report.Set("handler_runs", service.handler_runs());
  const auto reports = barrier.Meet(endpoint, report.ToJson(), flags.wait);
  if (!reports.ok() || reports->empty()) return reports.status();
  const absl::StatusOr<apps::Report> total = AddUp(*reports);
  if (!total.ok()) return total.status();
  report.Nest("total", *total);
  const uint64_t bad = total->Count("failed").value_or(0) + total->Count("corrupt").value_or(0);
  if (bad == 0) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(bad, " calls in the mesh failed or were corrupt"));
}

absl::Status Measure(const MeshFlags& flags, const Mesh& mesh, Barrier& barrier, CallLoop& loop,
                     const Service& service) {
  const ClientOptions& client = flags.client;
  loop.AwaitSessions(flags.wait);
  for (const Session& session : loop.sessions()) {
    if (session.state() == SessionState::kConnected) continue;
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    return absl::UnavailableError("cannot reach the rank at " + session.address());
  }
  if (const auto met = barrier.Meet(loop.endpoint(), "", flags.wait); !met.ok())
    return met.status();
  Measurement measurement(Benchmark::kRate, client.workload, client.length);
  absl::Status status = measurement.Run(loop, /*floor=*/nullptr);

  apps::Report report = DescribeRun("mesh", client.transport);
  report.Set("rank", uint64_t{mesh.rank});
  report.Set("ranks", uint64_t{mesh.hosts.size()});
  report.Set("size", client.workload.size);
  report.Set("window", client.workload.window);
  report.Set("sessions", client.workload.sessions);
  measurement.WriteTo(report);
  // Leaving at once makes the others' calls fail, so that none waits for a rank that is gone.
  if (!loop.halted()) status.Update(Conclude(flags, barrier, loop.endpoint(), service, report));
  report.Print(client.json);
  return status;
}

// The other ranks must hear rank 0's last answer, even if a packet is lost.
void Drain(Endpoint& endpoint) {
  endpoint.BeginShutdown();
  const Instant give_up = endpoint.Now() + kLeavingGrace;
  while (!endpoint.IsDrained() && endpoint.Now() < give_up) {
    endpoint.RunOnce(std::chrono::milliseconds(1));
  }
}

absl::Status RunRank(const MeshFlags& flags, const Mesh& mesh) {
  const bool shares_cpu = flags.client.sleep || mesh.IsOversubscribed();
  Service service;
  std::optional<Barrier> barrier;
  absl::StatusOr<Endpoint> endpoint = Listen(flags, mesh, shares_cpu);
  if (!endpoint.ok()) return endpoint.status();
  service.Serve(*endpoint, flags.client.MaxMessageBytes());
  barrier.emplace(*endpoint, mesh.Addresses(), mesh.rank, Fingerprint(flags.client, mesh));
  if (const auto met = barrier->Meet(*endpoint, "", flags.wait); !met.ok()) {
    Drain(*endpoint);
    return met.status();
  }
  CallLoop loop(
      *std::move(endpoint), mesh.Peers(), flags.client.workload, shares_cpu, [](uint64_t) {
        return apps::StopRequested() ? absl::CancelledError("interrupted") : absl::OkStatus();
      });
  absl::Status status = Measure(flags, mesh, *barrier, loop, service);
  if (mesh.rank == 0 && !loop.halted()) Drain(loop.endpoint());
  return status;
}

absl::Status RunMesh(const MeshFlags& flags) {
  if (absl::Status status = flags.client.Check(); !status.ok()) return status;
  if (flags.client.transport.UsesMemif()) {
    return apps::UsageError("memif joins one client to one server; for a mesh, give --dpdk-eal");
  }
  const absl::StatusOr<Mesh> mesh = ReadMesh(flags);
  if (!mesh.ok()) return mesh.status();
  apps::CatchStopSignals();
  return apps::WithContext(absl::StrCat("rank ", mesh->rank), RunRank(flags, *mesh));
}

}  // namespace

void AddMeshCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("mesh", "Run on many hosts, where each calls all the others", RunMesh);
  Workload& workload = flags->client.workload;
  workload.window = 64;
  workload.timed = true;
  command.Text("--hosts", "FILE", flags->hosts,
               "The ranks in order: lines of HOST[:PORT] [slots=N]");
  command.Require("--hosts");
  command.Option("--rank", "N", "", "This process's, from 0; by default, that of mpirun or srun",
                 [&rank = flags->rank](std::string_view text) {
                   const absl::StatusOr<uint64_t> number = apps::ParseCount(text);
                   if (number.ok()) rank = *number;
                   return number.status();
                 });
  command.Count("--port", flags->port, 1, UINT16_MAX,
                "The first port of a host listed without one");
  command.Text("--listen-host", "HOST", flags->listen_host,
               "Where to listen, such as 0.0.0.0, if not at this rank's own line");
  command.Time("--wait", flags->wait, std::chrono::milliseconds(1),
               "How long to wait for the other ranks");
  command.Size("--size", workload.size, kMaxMessageBytes, "Bytes of request, and of reply");
  command.Count("--window", workload.window, 1, kMostCallsInFlight,
                "This rank's calls in flight, to all others together");
  command.Count("--sessions", workload.sessions, 1, kMostSessions, "Sessions to each other rank");
  flags->client.AddCallFlags(command);
}

}  // namespace flit::bench
