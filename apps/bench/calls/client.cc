#include "flit/apps/bench/calls/client.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/call_loop.h"
#include "flit/apps/bench/calls/floor_client.h"
#include "flit/apps/bench/calls/many_hosts.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"

namespace flit::bench {
namespace {

// Connecting is no part of the measurement. A server that may be absent gets less time for it,
// after which the first calls find out.
constexpr Duration kOwnServerConnectTime = std::chrono::seconds(30);
constexpr Duration kOtherServerConnectTime = std::chrono::seconds(1);

// Soft-RoCE does RDMA in kernel threads, and a server that only lends memory would take their CPU.
bool ServerShouldSleep(const ClientOptions& options) {
  if (options.benchmark != Benchmark::kBandwidth || options.transport.name != "verbs" ||
      options.floor)
    return false;
  const auto port = options.transport.verbs.Choose();
  return port.ok() && port->software;
}

void DescribeWorkload(Benchmark benchmark, const Workload& workload, apps::Report& report) {
  report.Set("size", workload.size);
  if (benchmark == Benchmark::kRate || benchmark == Benchmark::kLoad) {
    report.Set("window", workload.window);
    report.Set("sessions", workload.sessions);
  } else if (benchmark == Benchmark::kBandwidth) {
    report.Set("direction", workload.traffic == Traffic::kRequest ? "request" : "response");
  }
  if (benchmark == Benchmark::kLoad) {
    report.Set("arrivals", workload.evenly ? "even" : "poisson");
    report.Set("offered_per_s", workload.offered_per_s);
  }
}

// These figures cover the whole run, warm-up included, as `completed` does.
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

}  // namespace

absl::StatusOr<Client> Client::Start(ClientOptions options) {
  if (absl::Status status = options.Check(); !status.ok()) return status;
  apps::CatchStopSignals();
  Client client(std::move(options));
  if (absl::Status status = client.Prepare(); !status.ok()) return status;
  return client;
}

absl::Status Client::Prepare() {
  if (options_.connect.empty()) {
    if (absl::Status status = StartServer(); !status.ok()) return status;
  }
  options_.transport.spare_memif = options_.floor;
  absl::StatusOr<std::string> address =
      options_.transport.PrepareClient(server_ ? server_->address() : options_.connect);
  if (!address.ok()) return address.status();
  address_ = *std::move(address);
  if (absl::Status status = server_ ? server_->PinClient() : absl::OkStatus(); !status.ok()) {
    return status;
  }
  shares_cpu_ =
      options_.sleep || (server_ ? server_->shares_cpu() : sysconf(_SC_NPROCESSORS_ONLN) == 1);
  absl::StatusOr<EndpointOptions> endpoint = options_.ForEndpoint(shares_cpu_);
  if (!endpoint.ok()) return endpoint.status();
  endpoint_ = *std::move(endpoint);
  return absl::OkStatus();
}

absl::Status Client::StartServer() {
  if (absl::Status status = options_.transport.CheckReachesChild(); !status.ok()) return status;
  std::vector<std::string> flags = options_.transport.ForChild();
  flags.push_back(absl::StrCat("--max-message=", options_.MaxMessageBytes()));
  if (options_.floor) flags.emplace_back("--floor");
  for (std::string& flag : options_.transfer.ForChild()) flags.push_back(std::move(flag));
  flags.insert(flags.end(), options_.rails - 1, "--rail=127.0.0.1:0");
  absl::StatusOr<apps::OwnServer> server =
      apps::OwnServer::Start("server", flags, ServerShouldSleep(options_));
  if (!server.ok()) return server.status();
  server_ = *std::move(server);
  return absl::OkStatus();
}

absl::Status Client::Measure(const Workload& workload, std::optional<apps::Report>& report) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(endpoint_);
  if (!endpoint.ok()) return endpoint.status();

  apps::Progress progress(NameOf(options_.benchmark));
  const Instant start = Instant::clock::now();
  Workload for_each = workload;
  const std::vector servers = options_.many_hosts
                                  ? FromManyHosts(address_, std::exchange(for_each.sessions, 1))
                                  : std::vector{address_};
  CallLoop loop(*std::move(endpoint), servers, for_each, shares_cpu_, [&](uint64_t calls) {
    progress.Show(FractionDone(options_.length, Instant::clock::now() - start, calls),
                  absl::StrCat(calls, " calls"));
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    return server_ ? server_->CheckAlive() : absl::OkStatus();
  });
  loop.AwaitSessions(server_ ? kOwnServerConnectTime : kOtherServerConnectTime);

  std::unique_ptr<FloorClient> floor;
  if (options_.floor && !loop.halted()) {
    absl::StatusOr<std::unique_ptr<FloorClient>> opened =
        FloorClient::Open(loop.endpoint(), address_, options_.transport, workload, shares_cpu_);
    if (!opened.ok()) return opened.status();
    floor = *std::move(opened);
  }

  Measurement measurement(options_.benchmark, workload, options_.length);
  absl::Status status = measurement.Run(loop, floor.get());
  report = DescribeRun(NameOf(options_.benchmark), options_.transport);
  DescribeWorkload(options_.benchmark, workload, *report);
  measurement.WriteTo(*report);
  DescribeTransfers(loop, options_.benchmark, *report);
  return status;
}

apps::Report Client::Finish(absl::Status& outcome) {
  // A stop signal can cause any kind of failure, so report the signal instead.
  if (!outcome.ok() && apps::StopRequested()) outcome = absl::CancelledError("interrupted");
  if (!server_) return {};
  absl::StatusOr<apps::Report> served = server_->Stop();
  if (served.ok()) return *std::move(served);
  outcome = served.status();
  return {};
}

apps::Report DescribeRun(const std::string& benchmark, const apps::TransportFlags& transport) {
  apps::Report report;
  report.Set("benchmark", benchmark);
  transport.Describe(report);
  return report;
}

}  // namespace flit::bench
