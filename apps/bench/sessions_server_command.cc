// The server that `sessions` starts. It has two endpoints, one for the crowd and one without it, on
// the same thread, so that they are compared on the same core.
#include <sched.h>

#include <memory>
#include <string>
#include <utility>

#include "flit/apps/bench/census.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/endpoint_options.h"
#include "flit/apps/bench/methods.h"
#include "flit/apps/bench/plain_bytes.h"
#include "flit/apps/bench/service.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/common/transport_flags.h"

namespace flit::bench {
namespace {

// An endpoint that is quiet for this long may have had its slice.
constexpr Duration kQuietBeforeSwitch = std::chrono::milliseconds(1);

struct Flags {
  apps::TransportFlags transport;
  std::string listen;
  uint64_t cpu = 0;
  bool busy_poll = false;
  Duration spin = EndpointOptions().spin;
  Duration lease = EndpointOptions().session_lease;
  bool json = false;
};

void AnswerCensus(Request request, const Endpoint& crowded, const Endpoint& empty) {
  const absl::StatusOr<uint64_t> resident = ResidentBytes();
  if (!resident.ok()) return std::move(request).Fail(resident.status());
  const EndpointStats stats = crowded.stats();
  const std::string& other = empty.address();
  const Census census = {.resident_bytes = *resident,
                         .sessions = stats.server_sessions,
                         .retained_bytes = stats.retained_bytes,
                         .empty_port = std::stoul(other.substr(other.rfind(':') + 1))};
  MsgBuf reply = request.Copy(BytesOf(census));
  std::move(request).Reply(std::move(reply));
}

absl::Status RunSessionsServer(Flags flags) {
  apps::CatchStopSignals();
  const absl::StatusOr<std::string> address =
      flags.transport.PrepareServer(flags.listen, kDefaultPort);
  if (!address.ok()) return address.status();
  const int cpu = static_cast<int>(flags.cpu);
  if (absl::Status status = apps::RunOnCpus({&cpu, 1}); !status.ok()) return status;

  EndpointOptions options =
      BenchEndpointOptions(flags.transport.name, Limits().max_message_bytes, /*drop=*/0);
  options.spin = flags.busy_poll ? kForever : flags.spin;
  options.session_lease = flags.lease;
  options.limits.max_sessions = kMostIdleSessions + 1;
  Service service;
  options.listen = *address;
  absl::StatusOr<Endpoint> crowded = Endpoint::Create(options);
  if (!crowded.ok()) return crowded.status();
  options.listen = address->substr(0, address->rfind(':')) + ":0";
  absl::StatusOr<Endpoint> empty = Endpoint::Create(options);
  if (!empty.ok()) return empty.status();

  service.Serve(*crowded, options.limits.max_message_bytes);
  service.Serve(*empty, options.limits.max_message_bytes);
  crowded->Handle(kCensus,
                  [&](Request request) { AnswerCensus(std::move(request), *crowded, *empty); });
  apps::AnnounceListening(crowded->address());

  // Only the endpoint in use is polled, so that neither pays for the other.
  Endpoint* in_use = &*crowded;
  Endpoint* resting = &*empty;
  while (!apps::StopRequested()) {
    if (!in_use->RunOnce(kQuietBeforeSwitch) && resting->Poll()) std::swap(in_use, resting);
  }
  apps::Report report;
  report.Set("handler_runs", service.handler_runs());
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddSessionsServerCommand(apps::Program& program) {
  const auto flags = std::make_shared<Flags>();
  apps::Command command = program.Add("sessions-server", "The server that sessions starts",
                                      [flags] { return RunSessionsServer(*flags); });
  command.Address("--listen", flags->listen, "Where to listen");
  command.Count("--cpu", flags->cpu, 0, CPU_SETSIZE - 1, "The CPU to run on");
  command.Flag("--busy-poll", flags->busy_poll, "Never sleep");
  command.Time("--spin", flags->spin, Duration::zero(), "How long to poll before sleeping");
  command.Time("--lease", flags->lease, std::chrono::seconds(1), "How long a silent session lives");
  command.Flag("--json", flags->json, "Print the final report as one JSON object");
  flags->transport.AddTo(command);
}

}  // namespace flit::bench
