#include "flit/apps/common/storing_server.h"

#include <future>
#include <memory>
#include <utility>

#include "flit/apps/common/cpus.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/metrics_server.h"
#include "flit/apps/common/server_output.h"
#include "flit/apps/common/stop_signal.h"

namespace flit::apps {
namespace {

constexpr Duration kShutdownGrace = std::chrono::seconds(1);

absl::StatusOr<ServerOptions> Prepare(const StoringServerFlags& flags) {
  ServerOptions options;
  if (flags.cpu) {
    absl::StatusOr<std::vector<int>> cpus = AllowedCpusFrom(*flags.cpu);
    if (!cpus.ok()) return cpus.status();
    options.cpus = *std::move(cpus);
  }
  absl::StatusOr<EndpointOptions> endpoint = flags.Prepare();
  if (!endpoint.ok()) return endpoint.status();
  options.endpoint = *std::move(endpoint);
  options.endpoint.method_stats = !flags.metrics.empty();
  options.listen = options.endpoint.listen;
  const absl::Status allowed = flags.transport.keys.CheckMayStore(options.listen);
  if (!allowed.ok()) return allowed;
  return options;
}

}  // namespace

void StoringServerFlags::AddTo(Command& command, uint16_t port) {
  ServerFlags::AddTo(command, port);
  transport.keys.AddInsecureTo(command);
  AddMetricsFlag(command, metrics);
}

absl::Status RunStoringServer(const StoringServerFlags& flags, const StoringServer& hooks) {
  CatchStopSignals();
  if (absl::Status status = QueueOutput(); !status.ok()) return status;
  absl::StatusOr<ServerOptions> options = Prepare(flags);
  if (!options.ok()) return options.status();
  if (hooks.open) {
    if (absl::Status status = hooks.open(*options); !status.ok()) return status;
  }
  absl::StatusOr<Server> server = Server::Start(*options, hooks.serve);
  if (!server.ok()) return server.status();
  const auto metrics = flags.metrics.empty() ? std::unique_ptr<MetricsServer>()
                                             : MetricsServer::Start(flags.metrics, *server);
  if (!metrics.ok()) return metrics.status();
  OnHangup([&] { hooks.reload ? hooks.reload(*server) : flags.transport.keys.Reload(); });
  AnnounceListening(server->address());
  if (hooks.announced) hooks.announced();

  WaitForStop();
  // Calls that are still under way are their clients' loss, not a failure of this process.
  server->Shutdown(kShutdownGrace).IgnoreError();
  return absl::OkStatus();
}

absl::Status RunOnShard(const Server& server, int shard,
                        const std::function<absl::Status()>& task) {
  // Shared, because the waiter may return while set_value is still running.
  const auto result = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> finished = result->get_future();
  const absl::Status posted =
      server.mailbox(shard).Post([result, &task] { result->set_value(task()); });
  return posted.ok() ? finished.get() : posted;
}

}  // namespace flit::apps
