#include "flit/apps/startup/storing_server.h"

#include <malloc.h>

#include <algorithm>
#include <future>
#include <memory>
#include <utility>

#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/metrics_flag.h"

namespace flit::apps {
namespace {

constexpr Duration kShutdownGrace = std::chrono::seconds(1);

absl::StatusOr<ServerOptions> ServerOptionsOf(const StoringServerFlags& flags) {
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

// A thread that is too busy to answer in time gives nothing, as for the library's own metrics.
std::string AskForMetrics(const Server& server, const std::function<std::string()>& metrics) {
  if (!metrics) return "";
  const auto result = std::make_shared<std::promise<std::string>>();
  std::future<std::string> text = result->get_future();
  const bool answered =
      server.mailbox(0).Post([result, &metrics] { result->set_value(metrics()); }).ok() &&
      text.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
  return answered ? text.get() : "";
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
  absl::StatusOr<ServerOptions> options = ServerOptionsOf(flags);
  if (!options.ok()) return options.status();
  if (hooks.open) {
    if (absl::Status status = hooks.open(*options); !status.ok()) return status;
  }
  absl::StatusOr<Server> server = Server::Start(*options, hooks.serve);
  if (!server.ok()) return server.status();
  const auto metrics =
      ServeMetrics(flags.metrics, *server, [&] { return AskForMetrics(*server, hooks.metrics); });
  if (!metrics.ok()) return metrics.status();
  OnHangup([&] { hooks.reload ? hooks.reload(*server) : flags.transport.keys.Reload(); });
  AnnounceListening(server->address());
  if (hooks.announced) hooks.announced();

  WaitForStop();
  if (hooks.before_shutdown) hooks.before_shutdown(*server);
  // Calls that are still under way fail for their clients, but that is not an error of this
  // process.
  server->Shutdown(kShutdownGrace).IgnoreError();
  return absl::OkStatus();
}

MemoryAllowance PrepareServerMemory() {
  const auto allowance = MemoryAllowance::OfThisProcess();
  if (allowance.address_space != UINT64_MAX) mallopt(M_ARENA_MAX, 1);
  return allowance;
}

void CapCallBuffers(Limits& limits, size_t bytes) {
  for (size_t* const limit : {&limits.reassembly_bytes, &limits.reassembly_bytes_per_session,
                              &limits.retained_bytes, &limits.retained_bytes_per_session}) {
    *limit = std::min(*limit, bytes);
  }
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
