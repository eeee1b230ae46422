// `flit-bench erpc`, which compares an echo written against erpc:: with the same on Flit's own API,
// and the server that it starts.

#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/erpc/erpc_side.h"
#include "flit/apps/bench/erpc/native_side.h"
#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/harness/own_server.h"
#include "flit/apps/startup/memif.h"
#include "flit/apps/startup/server_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

struct ErpcFlags {
  apps::TransportFlags transport = {.name = "dpdk"};
  uint64_t size = 32;
  uint64_t window = 64;
  uint64_t slices = 101;
  uint64_t slice_calls = 200'000;
  bool json = false;
};

// Starts the devices, and gives the endpoint for Flit's own API. On DPDK each API has a memif pair
// to itself, since endpoints that share a port take a lock.
absl::StatusOr<Endpoint> StartNativeEndpoint(const apps::TransportFlags& transport,
                                             const std::string& server_uri, bool is_server) {
  EndpointOptions options = transport.Options();
  if (is_server) options.listen = "127.0.0.1:0";
  if (transport.UsesMemif()) {
    const apps::MemifOptions memif = {.address = server_uri, .spare_device = true};
    auto end = is_server ? apps::MemifServer(memif) : apps::MemifClient(memif);
    if (!end.ok()) return end.status();
    if (absl::Status status = RegisterDpdk(end->dpdk); !status.ok()) return status;
    end->dpdk.port = apps::kSpareMemifDevice;
    options.transport = end->dpdk.name = "native";
    if (absl::Status status = RegisterDpdk(end->dpdk); !status.ok()) return status;
  }
  return Endpoint::Create(options);
}

// One side at a time, so that neither pays for polling the other.
template <typename Server>
void ServeWhileBusy(Server& server) {
  constexpr int kPollsBetweenChecks = 256;
  uint64_t before = 0;
  do {
    before = server.served();
    for (int i = 0; i < kPollsBetweenChecks; ++i) server.Poll();
  } while (server.served() != before);
}

absl::Status ServeBothApis(const apps::ServerFlags& flags) {
  if (absl::Status status = apps::QueueOutput(); !status.ok()) return status;
  if (flags.cpu) {
    if (absl::Status status = apps::RunOnCpus({&*flags.cpu, 1}); !status.ok()) return status;
  }
  erpc::Nexus nexus(flags.listen.empty() ? "127.0.0.1:0" : flags.listen);
  auto endpoint = StartNativeEndpoint(flags.transport, nexus.get_uri(), /*is_server=*/true);
  if (!endpoint.ok()) return endpoint.status();
  ErpcServer erpc_server(nexus);
  erpc_server.set_note(endpoint->address());
  NativeServer native_server(*std::move(endpoint));
  apps::AnnounceListening(nexus.get_uri());
  while (!apps::StopRequested()) {
    ServeWhileBusy(erpc_server);
    ServeWhileBusy(native_server);
  }
  return absl::OkStatus();
}

// Makes `calls` calls, and gives their rate in calls a second.
template <typename Caller>
absl::StatusOr<double> MeasureRate(Caller& caller, uint64_t calls) {
  const Instant start = Instant::clock::now();
  if (caller.Run(calls) != 0) return absl::UnavailableError("a call failed");
  return static_cast<double>(calls) * 1e6 / apps::Microseconds(Instant::clock::now() - start);
}

absl::Status CompareApis(const ErpcFlags& flags) {
  if (flags.size == 0) return apps::UsageError("--size: an empty response would mean failure");
  const auto server = apps::OwnServer::Start("erpc-server", flags.transport.ForChild());
  if (!server.ok()) return server.status();
  if (absl::Status status = server->PinClient(); !status.ok()) return status;
  auto endpoint = StartNativeEndpoint(flags.transport, server->address(), /*is_server=*/false);
  if (!endpoint.ok()) return endpoint.status();
  ErpcClient erpc_client(server->address(), flags.size, flags.window);
  NativeClient native_client(*std::move(endpoint), erpc_client.AskForNote(), flags.size,
                             flags.window);
  double slices = 0;
  const absl::StatusOr<apps::Comparison> rates =
      apps::Compare([&] { return slices / static_cast<double>(flags.slices); },
                    [&](bool warming_up) {
                      if (!warming_up) ++slices;
                      return MeasureRate(erpc_client, flags.slice_calls);
                    },
                    [&](bool) { return MeasureRate(native_client, flags.slice_calls); });
  if (!rates.ok()) return rates.status();

  apps::Report report;
  report.Set("transport", flags.transport.name);
  report.Set("erpc_calls_per_s", rates->subject);
  report.Set("native_calls_per_s", rates->baseline);
  report.Set("ratio_to_native", rates->ratio);
  report.Print(flags.json);
  return absl::OkStatus();
}

// eRPC's API takes its settings from the environment, and reports errors by throwing.
template <typename Flags>
absl::Status RunWithErpc(absl::Status (*command)(const Flags&), const Flags& flags) {
  const apps::TransportFlags& transport = flags.transport;
  if (transport.name != "udp" && transport.name != "shm" && !transport.UsesMemif())
    return apps::UsageError("this runs only on UDP, shared memory or memif");
  apps::CatchStopSignals();
  setenv("FLIT_ERPC_TRANSPORT", transport.name.c_str(), /*overwrite=*/1);
  if (transport.keys.keyring) {
    setenv("FLIT_ERPC_KEY_FILE", transport.keys.path.c_str(), /*overwrite=*/1);
  } else if (std::getenv("FLIT_ERPC_KEY_FILE") != nullptr) {
    return apps::UsageError("FLIT_ERPC_KEY_FILE would apply to one side only; give --key-file");
  }
  try {
    return command(flags);
  } catch (const std::runtime_error& error) {
    return absl::UnknownError(error.what());
  }
}

}  // namespace

void AddErpcCommands(apps::Program& program) {
  const auto flags = std::make_shared<ErpcFlags>();
  apps::Command command = program.Add("erpc", "Compare the call rates of eRPC's API and Flit's own",
                                      [flags] { return RunWithErpc(CompareApis, *flags); });
  command.Size("--size", flags->size, erpc::CTransport::kMaxDataPerPkt, "Bytes in each message");
  command.Count("--window", flags->window, 1, 1024, "Calls in flight");
  command.Count("--slices", flags->slices, 1, 100'000, "Turns that each API gets");
  command.Count("--slice-calls", flags->slice_calls, 1, 1'000'000'000, "Calls in each turn");
  command.Flag("--json", flags->json, "Print one JSON object");
  command.Choice("--transport", flags->transport.name, {"udp", "shm", "dpdk"},
                 "Loopback, or DPDK on a memif pair");
  flags->transport.keys.AddTo(command);

  const auto server = std::make_shared<apps::ServerFlags>();
  command = program.Add("erpc-server", "The server that erpc starts",
                        [server] { return RunWithErpc(ServeBothApis, *server); });
  server->AddTo(command, /*port=*/0);
}

}  // namespace flit::bench
