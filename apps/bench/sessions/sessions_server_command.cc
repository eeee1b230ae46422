// The server that `sessions` starts. It has one endpoint with the idle sessions and one without.
// Both are on one thread, so that they are compared on the same core.
#include <string>
#include <utility>

#include "flit/apps/bench/calls/endpoint_options.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/calls/service.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/sessions/census.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/server_flags.h"

namespace flit::bench {
namespace {

// After an endpoint has been quiet this long, the server tries the other one.
constexpr Duration kQuietBeforeSwitch = std::chrono::milliseconds(1);

struct SessionsServerFlags : apps::ServerFlags {
  Duration lease = EndpointOptions().session_lease;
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

absl::Status RunSessionsServer(const SessionsServerFlags& flags) {
  absl::StatusOr<EndpointOptions> prepared = flags.PrepareThisThread();
  if (!prepared.ok()) return prepared.status();
  EndpointOptions options = WithBenchLimits(*prepared);
  options.session_lease = flags.lease;
  Service service;
  absl::StatusOr<Endpoint> crowded = Endpoint::Create(options);
  if (!crowded.ok()) return crowded.status();
  options.listen = options.listen.substr(0, options.listen.rfind(':')) + ":0";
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
  auto [command, flags] =
      program.Add("sessions-server", "The server that sessions starts", RunSessionsServer);
  flags->AddTo(command, kDefaultPort);
  command.Time("--lease", flags->lease, std::chrono::seconds(1), "How long a silent session lives");
}

}  // namespace flit::bench
