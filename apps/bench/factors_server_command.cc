// The server that `factors` starts. Options cannot change under a live endpoint, so it makes a new
// one, on the same address, for each slice.
#include <sched.h>

#include <memory>
#include <optional>
#include <thread>

#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/endpoint_options.h"
#include "flit/apps/bench/factor.h"
#include "flit/apps/bench/methods.h"
#include "flit/apps/bench/pauses.h"
#include "flit/apps/bench/plain_bytes.h"
#include "flit/apps/bench/service.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/common/transport_flags.h"

namespace flit::bench {
namespace {

struct Flags {
  apps::TransportFlags transport;
  std::string listen;
  uint64_t cpu = 0;
  bool busy_poll = false;
  Duration spin = EndpointOptions().spin;
  bool json = false;
};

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

absl::Status RunFactorsServer(Flags flags) {
  apps::CatchStopSignals();
  if (absl::Status status = flags.transport.Check(); !status.ok()) return status;
  absl::StatusOr<std::string> address = flags.transport.PrepareServer(flags.listen, kDefaultPort);
  if (!address.ok()) return address.status();
  const int cpu = static_cast<int>(flags.cpu);
  if (absl::Status status = apps::RunOnCpus({&cpu, 1}); !status.ok()) return status;

  Service service;
  bool announced = false;
  for (std::optional<NextSlice> slice = NextSlice{}; slice;) {
    EndpointOptions options =
        BenchEndpointOptions(flags.transport.name, Limits().max_message_bytes, /*drop=*/0);
    options.listen = *address;
    options.spin = flags.busy_poll ? kForever : flags.spin;
    kFactors[slice->factor].apply(options);
    absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
    if (!endpoint.ok()) return endpoint.status();
    *address = endpoint->address();
    if (!std::exchange(announced, true)) apps::AnnounceListening(*address);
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
  const auto flags = std::make_shared<Flags>();
  apps::Command command = program.Add("factors-server", "The server that factors starts",
                                      [flags] { return RunFactorsServer(*flags); });
  command.Address("--listen", flags->listen, "Where to listen");
  command.Count("--cpu", flags->cpu, 0, CPU_SETSIZE - 1, "The CPU to run on");
  command.Flag("--busy-poll", flags->busy_poll, "Never sleep");
  command.Time("--spin", flags->spin, Duration::zero(), "How long to poll before sleeping");
  command.Flag("--json", flags->json, "Print the final report as one JSON object");
  flags->transport.AddTo(command);
}

}  // namespace flit::bench
