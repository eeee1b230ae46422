#include "flit/apps/bench/client_run.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/call_loop.h"
#include "flit/apps/bench/endpoint_options.h"
#include "flit/apps/bench/floor_client.h"
#include "flit/apps/bench/floor_service.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/own_server.h"
#include "flit/apps/common/progress.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/common/units.h"

namespace flit::bench {
namespace {

// Connecting is no part of the measurement. A server that may be absent gets less time for it,
// after which the first calls find out.
constexpr Duration kOwnServerConnectTime = std::chrono::seconds(30);
constexpr Duration kOtherServerConnectTime = std::chrono::seconds(1);

// With --verify, every call in flight has a payload of its own.
constexpr uint64_t kMostVerifiedBytes = uint64_t{2} << 30;

size_t MaxMessageBytes(const Workload& workload) {
  return std::max(workload.size, Limits().max_message_bytes);
}

absl::Status Check(const ClientOptions& options) {
  const apps::TransportFlags& transport = options.transport;
  absl::Status status = transport.Check();
  status.Update(options.transfer.Check(transport));
  if (options.floor) status.Update(CheckFloorExists(transport));
  const bool has_rails = options.rails > 1 || options.connect.find(',') != std::string::npos;
  if (has_rails && options.floor) status.Update(apps::UsageError("--floor is for one rail"));
  if (has_rails && transport.UsesMemif()) status.Update(apps::UsageError("memif has one rail"));
  if (!has_rails && options.transfer.has_rails()) {
    status.Update(apps::UsageError("--rail needs --rails, or several addresses in --connect"));
  }
  if (options.connect.empty() && transport.name == "dpdk" && !transport.UsesMemif()) {
    status.Update(apps::UsageError("a DPDK device of your own needs a server to --connect to"));
  }
  const Workload& workload = options.workload;
  if (workload.verify && workload.size * workload.window > kMostVerifiedBytes) {
    status.Update(apps::UsageError("with --verify, --size times --window may be at most " +
                                   apps::FormatSize(kMostVerifiedBytes)));
  }
  return status;
}

// Soft-RoCE does RDMA in kernel threads, and a server that only lends memory would take their CPU.
bool ServerShouldSleep(const ClientOptions& options) {
  if (options.benchmark != Benchmark::kBandwidth || options.transport.name != "verbs" ||
      options.floor)
    return false;
  const auto port = options.transport.verbs.Choose();
  return port.ok() && port->software;
}

absl::StatusOr<apps::OwnServer> StartServer(const ClientOptions& options) {
  std::vector<std::string> flags = options.transport.ForChild();
  flags.push_back(absl::StrCat("--max-message=", MaxMessageBytes(options.workload)));
  if (options.floor) flags.emplace_back("--floor");
  for (std::string& flag : options.transfer.ForChild()) flags.push_back(std::move(flag));
  flags.insert(flags.end(), options.rails - 1, "--rail=127.0.0.1:0");
  return apps::OwnServer::Start("server", flags, ServerShouldSleep(options));
}

absl::StatusOr<Endpoint> CreateEndpoint(const ClientOptions& options, bool shares_cpu) {
  EndpointOptions endpoint =
      WithBenchLimits(options.transport.Options(), MaxMessageBytes(options.workload), options.drop);
  endpoint.default_timeout = options.timeout;
  if (shares_cpu) endpoint.spin = Duration::zero();
  endpoint.limits.max_queued_calls =
      std::max(endpoint.limits.max_queued_calls, static_cast<uint32_t>(options.workload.window));
  // Whatever matters comes back as a call's status, and is reported once.
  endpoint.log = [](LogLevel, std::string_view) {};
  if (absl::Status status = options.transfer.ApplyTo(endpoint, options.transport); !status.ok())
    return status;
  return Endpoint::Create(endpoint);
}

apps::Report DescribeRun(const ClientOptions& options) {
  const Workload& workload = options.workload;
  apps::Report report;
  report.Set("benchmark", NameOf(options.benchmark));
  report.Set("transport", options.transport.name);
  if (options.transport.UsesMemif()) report.Set("device", "memif");
  report.Set("size", workload.size);
  if (options.benchmark == Benchmark::kRate) {
    report.Set("window", workload.window);
    report.Set("sessions", workload.sessions);
  } else if (options.benchmark == Benchmark::kBandwidth) {
    report.Set("direction", workload.traffic == Traffic::kRequest ? "request" : "response");
  }
  return report;
}

// Over the whole run, like `completed`.
void DescribeTransfers(CallLoop& loop, Benchmark benchmark, apps::Report& report) {
  const EndpointStats stats = loop.endpoint().stats();
  if (benchmark == Benchmark::kBandwidth) {
    report.Set("bulk_bytes", stats.bulk_bytes);
    report.Set("rdma_bytes", stats.rdma.bytes_written + stats.rdma.bytes_read);
    report.Set("bytes_copied", stats.tx_bytes_copied + stats.rx_bytes_copied);
  }
  const std::vector<RailStats> rails = loop.session().stats().rails;
  if (rails.empty()) return;
  report.Set("rail_failures", stats.rail_failures);
  for (size_t i = 0; i < rails.size(); ++i)
    report.Set(absl::StrCat("rail_bytes.", i), rails[i].bytes);
}

double FractionDone(const RunLength& length, Duration elapsed, uint64_t calls) {
  if (length.count != 0) return static_cast<double>(calls) / static_cast<double>(length.count);
  return std::chrono::duration<double>(elapsed) / length.duration;
}

// Makes the calls and closes the sessions. Sets `report` if it got as far as calling.
absl::Status Measure(const ClientOptions& options, const std::string& address,
                     apps::OwnServer* server, std::optional<apps::Report>& report) {
  const bool shares_cpu = options.sleep || (server != nullptr ? server->shares_cpu()
                                                              : sysconf(_SC_NPROCESSORS_ONLN) == 1);

  absl::StatusOr<Endpoint> endpoint = CreateEndpoint(options, shares_cpu);
  if (!endpoint.ok()) return endpoint.status();

  apps::Progress progress(NameOf(options.benchmark));
  const Instant start = Instant::clock::now();
  CallLoop loop(std::move(*endpoint), address, options.workload, shares_cpu, [&](uint64_t calls) {
    progress.Show(FractionDone(options.length, Instant::clock::now() - start, calls),
                  absl::StrCat(calls, " calls"));
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    return server != nullptr ? server->CheckAlive() : absl::OkStatus();
  });
  loop.AwaitSessions(server != nullptr ? kOwnServerConnectTime : kOtherServerConnectTime);

  std::unique_ptr<FloorClient> floor;
  if (options.floor && !loop.halted()) {
    absl::StatusOr<std::unique_ptr<FloorClient>> opened = FloorClient::Open(
        loop.endpoint(), address, options.transport, options.workload, shares_cpu);
    if (!opened.ok()) return opened.status();
    floor = std::move(*opened);
  }

  Measurement measurement(options.benchmark, options.workload, options.length);
  absl::Status status = measurement.Run(loop, floor.get());
  report = DescribeRun(options);
  measurement.WriteTo(*report);
  DescribeTransfers(loop, options.benchmark, *report);
  return status;
}

}  // namespace

absl::Status RunClient(ClientOptions options) {
  if (absl::Status status = Check(options); !status.ok()) return status;
  apps::CatchStopSignals();
  std::optional<apps::OwnServer> server;
  if (options.connect.empty()) {
    absl::StatusOr<apps::OwnServer> started = StartServer(options);
    if (!started.ok()) return started.status();
    server = std::move(*started);
  }
  options.transport.spare_memif = options.floor;
  const absl::StatusOr<std::string> address =
      options.transport.PrepareClient(server ? server->address() : options.connect);
  if (!address.ok()) return address.status();
  if (absl::Status status = server ? server->PinClient() : absl::OkStatus(); !status.ok()) {
    return status;
  }

  std::optional<apps::Report> report;
  absl::Status status = Measure(options, *address, server ? &*server : nullptr, report);
  // A stop can show up as any kind of failure.
  if (!status.ok() && apps::StopRequested()) status = absl::CancelledError("interrupted");
  if (server) {
    const absl::StatusOr<apps::Report> served = server->Stop();
    // The server's death explains whatever else went wrong.
    if (!served.ok()) status = served.status();
    const std::optional<uint64_t> handler_runs =
        served.ok() ? served->Count("handler_runs") : std::nullopt;
    if (handler_runs && report) report->Set("handler_runs", *handler_runs);
    const std::optional<uint64_t> copied =
        served.ok() ? served->Count("bytes_copied") : std::nullopt;
    if (copied && report && options.benchmark == Benchmark::kBandwidth)
      report->Set("server_bytes_copied", *copied);
  }
  if (report) report->Print(options.json);
  return status;
}

}  // namespace flit::bench
