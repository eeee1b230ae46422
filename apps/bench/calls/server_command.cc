// `flit-bench server`, which answers the benchmark's calls.

#include <string>
#include <vector>

#include "flit/apps/bench/calls/endpoint_options.h"
#include "flit/apps/bench/calls/floor_service.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/calls/service.h"
#include "flit/apps/bench/calls/transfer_flags.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/metrics_flag.h"
#include "flit/apps/startup/server_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/server.h"

namespace flit::bench {
namespace {

constexpr uint64_t kMostThreads = 256;
constexpr Duration kShutdownGrace = std::chrono::seconds(1);

struct ServeFlags : apps::ServerFlags {
  uint64_t threads = 1;
  uint64_t max_message = Limits().max_message_bytes;
  double drop = 0;
  Duration jitter = {};
  bool floor = false;
  bool single_port = false;
  std::string metrics;
  TransferFlags transfer;
};

absl::Status RunServer(ServeFlags flags) {
  apps::CatchStopSignals();
  if (absl::Status status = apps::QueueOutput(); !status.ok()) return status;
  absl::Status status = flags.transport.Check();
  status.Update(flags.transfer.Check(flags.transport));
  if (flags.floor) status.Update(CheckFloorExists(flags.transport));
  if (flags.floor && flags.transfer.has_rails())
    status.Update(apps::UsageError("--floor is for one rail"));
  const absl::StatusOr<std::vector<int>> cpus =
      flags.cpu ? apps::AllowedCpusFrom(*flags.cpu) : apps::AllowedCpus();
  status.Update(cpus.status());
  if (!status.ok()) return status;
  flags.transport.spare_memif = flags.floor;
  absl::StatusOr<EndpointOptions> prepared = flags.Prepare();
  if (!prepared.ok()) return prepared.status();
  *prepared = WithBenchLimits(*prepared, flags.max_message, flags.drop);
  prepared->inject_jitter = flags.jitter;
  prepared->method_stats = !flags.metrics.empty();
  status = flags.transfer.ApplyTo(*prepared, flags.transport);
  if (!status.ok()) return status;

  const ServerOptions options = {.listen = prepared->listen,
                                 .threads = static_cast<int>(flags.threads),
                                 .cpus = *cpus,
                                 .endpoint = *prepared,
                                 .single_port = flags.single_port};
  std::vector<Service> services(flags.threads);
  FloorService floor;
  absl::StatusOr<Server> server = Server::Start(options, [&](Endpoint& endpoint, int shard) {
    services[shard].Serve(endpoint, flags.max_message);
    if (flags.floor && shard == 0) floor.Serve(endpoint, flags.transport, flags.max_message);
  });
  if (!server.ok()) return server.status();
  const auto metrics = apps::ServeMetrics(flags.metrics, *server);
  if (!metrics.ok()) return metrics.status();
  flags.transport.keys.ReloadOnHangup();
  apps::AnnounceListening(server->address());

  apps::WaitForStop();
  // Calls that are still under way fail for their clients, but that is not an error of this
  // process.
  server->Shutdown(kShutdownGrace).IgnoreError();

  uint64_t handler_runs = 0;
  uint64_t copied = 0;
  EndpointStats total;
  for (int shard = 0; shard < server->shards(); ++shard) {
    const EndpointStats stats = server->stats(shard);
    handler_runs += services[shard].handler_runs();
    total.packets_received += stats.packets_received;
    total.packets_sent += stats.packets_sent;
    total.bulk_bytes += stats.bulk_bytes;
    copied += stats.tx_bytes_copied + stats.rx_bytes_copied;
    total.drops.malformed += stats.drops.malformed;
  }
  apps::Report report;
  report.Set("handler_runs", handler_runs);
  report.Set("packets_received", total.packets_received);
  report.Set("packets_sent", total.packets_sent);
  report.Set("malformed_packets", total.drops.malformed);
  report.Set("bulk_bytes", total.bulk_bytes);
  report.Set("bytes_copied", copied);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddServerCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("server", "Answer benchmark calls until SIGINT or SIGTERM", RunServer);
  flags->AddTo(command, kDefaultPort);
  command.Count("--threads", flags->threads, 1, kMostThreads,
                "Dispatch threads; each listens on the next port");
  command.Flag("--single-port", flags->single_port, "Have all threads listen on one port");
  command.Size("--max-message", flags->max_message, kMaxMessageBytes,
               "The largest request or reply");
  command.Probability("--drop", flags->drop, "Lose this share of the packets, in each direction");
  command.Time("--jitter", flags->jitter, Duration::zero(),
               "Delay each packet by a random time up to this, in each direction");
  flags->transfer.AddTo(command);
  apps::AddMetricsFlag(command, flags->metrics);
  command.Flag("--floor", flags->floor, "Let clients use --floor, which pauses all other calls");
}

}  // namespace flit::bench
