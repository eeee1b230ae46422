// The server that `factors` starts. Options cannot change under a live endpoint, so it makes a new
// one, on the same address, for each slice.
#include <memory>
#include <optional>
#include <thread>

#include "flit/apps/bench/calls/endpoint_options.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/calls/service.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/factors/factor.h"
#include "flit/apps/bench/factors/pauses.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/server_flags.h"

namespace flit::bench {
namespace {

// Serves until the client asks for another slice, which it gives, or until a signal.
absl::StatusOr<std::optional<NextSlice>> ServeSlice(Endpoint endpoint, const NextSlice& slice) {
  std::optional<NextSlice> next;
  endpoint.Handle(kNextSlice, [&](Request request) {
    next = FromBytes<NextSlice>(request.body());
    if (next && next->factor < kFactors.size()) return std::move(request).Reply();
    next.reset();
    std::move(request).Fail(absl::InvalidArgumentError("not a NextSlice"));
  });
  endpoint.Handle(kSlow, [](Request request) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::move(request).Reply();
  });
  const auto pauses = slice.pauses != 0 ? Pauses::Start() : std::unique_ptr<Pauses>();
  if (!pauses.ok()) return pauses.status();
  while (!next && !apps::StopRequested()) endpoint.RunOnce(std::chrono::milliseconds(20));
  return next;
}

absl::Status RunFactorsServer(const apps::ServerFlags& flags) {
  absl::StatusOr<EndpointOptions> defaults = flags.PrepareThisThread();
  if (!defaults.ok()) return defaults.status();

  Service service;
  bool announced = false;
  for (std::optional<NextSlice> slice = NextSlice{}; slice;) {
    EndpointOptions options = WithBenchLimits(*defaults);
    if (slice->without_keys != 0) options.keys = {};
    kFactors[slice->factor].apply(options);
    absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
    if (!endpoint.ok()) return endpoint.status();
    defaults->listen = endpoint->address();
    if (!std::exchange(announced, true)) apps::AnnounceListening(defaults->listen);
    service.Serve(*endpoint, options.limits.max_message_bytes);
    const auto next = ServeSlice(*std::move(endpoint), *slice);
    if (!next.ok()) return next.status();
    slice = *next;
  }
  apps::Report report;
  report.Set("handler_runs", service.handler_runs());
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddFactorsServerCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("factors-server", "The server that factors starts", RunFactorsServer);
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::bench
