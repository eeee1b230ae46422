#include <memory>
#include <string>

#include "apps/api_bench/echo.flit.h"
#include "flit/apps/api_bench/callers.h"
#include "flit/apps/api_bench/commands.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/server_flags.h"
#include "flit/apps/common/server_output.h"
#include "flit/apps/common/stop_signal.h"

namespace flit::api_bench {
namespace {

constexpr uint16_t kDefaultPort = 31850;
constexpr Duration kStopCheckInterval = std::chrono::milliseconds(50);

void RawEcho(Request&& request) {
  MsgBuf reply = request.Copy(request.body());
  std::move(request).Reply(std::move(reply));
}

class TypedEcho final : public Mirror::Service {
  absl::Status EchoBlocking(const CallContext&, const Payload& request,
                            Payload& response) override {
    response.set_data(request.data());
    return absl::OkStatus();
  }
};

absl::Status Serve(const apps::ServerFlags& flags) {
  apps::CatchStopSignals();
  if (absl::Status status = apps::QueueOutput(); !status.ok()) return status;
  const absl::StatusOr<EndpointOptions> options = flags.PrepareThisThread();
  if (!options.ok()) return options.status();
  TypedEcho typed;
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(*options);
  if (!endpoint.ok()) return endpoint.status();
  endpoint->Handle(kRawEcho, [](Request&& request) { RawEcho(std::move(request)); });
  if (absl::Status status = typed.Register(*endpoint); !status.ok()) return status;

  apps::AnnounceListening(endpoint->address());
  while (!apps::StopRequested()) endpoint->RunOnce(kStopCheckInterval);
  apps::Report report;
  report.Set("packets_received", endpoint->stats().packets_received);
  report.Set("packets_sent", endpoint->stats().packets_sent);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddServerCommand(apps::Program& program) {
  const auto flags = std::make_shared<apps::ServerFlags>();
  apps::Command command = program.Add("server", "Echo raw and typed calls until SIGINT or SIGTERM",
                                      [flags] { return Serve(*flags); });
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::api_bench
