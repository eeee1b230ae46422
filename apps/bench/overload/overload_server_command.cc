// The server that `overload` starts. Its handlers take as long as each call asks.
#include <optional>
#include <thread>
#include <utility>

#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/server_flags.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {
namespace {

// A sleep is too coarse below this.
constexpr Duration kShortestSleep = std::chrono::microseconds(200);

void BeBusy(Request request) {
  const std::optional<Duration> time = FromBytes<Duration>(request.body());
  if (!time || *time > kLongestBusyTime)
    return std::move(request).Refuse(absl::InvalidArgumentError("not a time of up to a second"));
  const Instant end = Instant::clock::now() + *time;
  if (*time >= kShortestSleep) std::this_thread::sleep_until(end);
  while (Instant::clock::now() < end) {
  }
  std::move(request).Reply();
}

absl::Status RunOverloadServer(const apps::ServerFlags& flags) {
  absl::StatusOr<EndpointOptions> options = flags.PrepareThisThread();
  if (!options.ok()) return options.status();
  // The worker shares this thread's core.
  options->spin = Duration::zero();
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(*options);
  if (!endpoint.ok()) return endpoint.status();
  endpoint->Handle(kBusy, BeBusy);
  endpoint->Handle(kBusyOnWorker, kOnWorker, BeBusy);
  apps::AnnounceListening(endpoint->address());
  while (!apps::StopRequested()) endpoint->RunOnce(std::chrono::milliseconds(10));
  apps::Report report;
  report.Set("calls_refused", endpoint->stats().calls_refused);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddOverloadServerCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("overload-server", "The server that overload starts", RunOverloadServer);
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::bench
