#include <sched.h>

#include <memory>
#include <string>

#include "apps/api_bench/echo.flit.h"
#include "flit/apps/api_bench/callers.h"
#include "flit/apps/api_bench/commands.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/common/transport_flags.h"

namespace flit::api_bench {
namespace {

constexpr uint16_t kDefaultPort = 31850;
constexpr Duration kStopCheckInterval = std::chrono::milliseconds(50);

struct Flags {
  apps::TransportFlags transport;
  std::string listen;
  uint64_t cpu = apps::AllowedCpus().front();
  bool sleep = false;
};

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

absl::Status Serve(const Flags& flags) {
  apps::CatchStopSignals();
  if (absl::Status status = flags.transport.Check(); !status.ok()) return status;
  const absl::StatusOr<std::string> address =
      flags.transport.PrepareServer(flags.listen, kDefaultPort);
  if (!address.ok()) return address.status();
  const int cpu = static_cast<int>(flags.cpu);
  if (absl::Status status = apps::RunOnCpus({&cpu, 1}); !status.ok()) return status;

  EndpointOptions options = flags.transport.Options();
  options.listen = *address;
  options.spin = flags.sleep ? Duration::zero() : kForever;
  TypedEcho typed;
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  endpoint->Handle(kRawEcho, [](Request&& request) { RawEcho(std::move(request)); });
  if (absl::Status status = typed.Register(*endpoint); !status.ok()) return status;

  apps::AnnounceListening(endpoint->address());
  while (!apps::StopRequested()) endpoint->RunOnce(kStopCheckInterval);
  return absl::OkStatus();
}

}  // namespace

void AddServerCommand(apps::Program& program) {
  const auto flags = std::make_shared<Flags>();
  apps::Command command = program.Add("server", "Echo raw and typed calls until SIGINT or SIGTERM",
                                      [flags] { return Serve(*flags); });
  command.Address("--listen", flags->listen,
                  "Where to listen, if not 127.0.0.1:31850; port 0 picks one");
  command.Count("--cpu", flags->cpu, 0, CPU_SETSIZE - 1, "The CPU to run on");
  command.Flag("--sleep", flags->sleep, "Sleep when idle, instead of polling");
  flags->transport.AddTo(command);
}

}  // namespace flit::api_bench
