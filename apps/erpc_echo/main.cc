// Compares an echo written against erpc:: with the same on Flit's own API.
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/common/command_line.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/key_flags.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/median.h"
#include "flit/apps/common/memif.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/server_output.h"
#include "flit/apps/common/server_process.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/erpc_echo/erpc_side.h"
#include "flit/apps/erpc_echo/native_side.h"

namespace flit::erpc_echo {
namespace {

constexpr uint64_t kMostCpus = 1024;

struct Flags {
  std::string transport = "dpdk";
  uint64_t cpu = 0;
  uint64_t size = 32;
  uint64_t window = 64;
  uint64_t slices = 101;
  uint64_t slice_calls = 200'000;
  apps::KeyFlags keys;
  bool json = false;
};

// Gives the native side's transport. On DPDK each side has a memif pair to itself, since endpoints
// that share a port take a lock.
absl::StatusOr<std::string> StartDevices(
    const Flags& flags, const std::string& server_uri,
    absl::StatusOr<apps::MemifEnd> (*memif)(const apps::MemifOptions&)) {
  if (flags.transport == "udp") return flags.transport;
  absl::StatusOr<apps::MemifEnd> end = memif({.address = server_uri, .spare_device = true});
  if (!end.ok()) return end.status();
  if (absl::Status status = RegisterDpdk(end->dpdk); !status.ok()) return status;
  end->dpdk.port = apps::kSpareMemifDevice;
  end->dpdk.name = "native";
  if (absl::Status status = RegisterDpdk(end->dpdk); !status.ok()) return status;
  return end->dpdk.name;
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

absl::Status Serve(const Flags& flags) {
  apps::CatchStopSignals();
  if (absl::Status status = apps::QueueOutput(); !status.ok()) return status;
  const int cpu = static_cast<int>(flags.cpu);
  if (absl::Status status = apps::RunOnCpus({&cpu, 1}); !status.ok()) return status;
  erpc::Nexus nexus("127.0.0.1:0");
  const absl::StatusOr<std::string> transport =
      StartDevices(flags, nexus.get_uri(), apps::MemifServer);
  if (!transport.ok()) return transport.status();
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(
      {.transport = *transport, .listen = "127.0.0.1:0", .keys = flags.keys.Choice()});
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

// In calls a second; 0 if any failed.
template <typename Client>
double MeasureRate(Client& client, uint64_t calls) {
  const Instant start = Instant::clock::now();
  if (client.Run(calls) != 0) return 0;
  return static_cast<double>(calls) /
         std::chrono::duration<double>(Instant::clock::now() - start).count();
}

absl::Status RunSlices(const Flags& flags, ErpcClient& erpc_client, NativeClient& native_client) {
  std::vector<double> erpc_rates, native_rates, ratios;
  for (uint64_t slice = 0; slice <= flags.slices; ++slice) {
    const double erpc_rate = MeasureRate(erpc_client, flags.slice_calls);
    const double native_rate = MeasureRate(native_client, flags.slice_calls);
    if (erpc_rate == 0 || native_rate == 0) return absl::UnavailableError("a call failed");
    if (slice == 0) continue;  // The warm-up.
    erpc_rates.push_back(erpc_rate);
    native_rates.push_back(native_rate);
    ratios.push_back(erpc_rate / native_rate);
  }
  apps::Report report;
  report.Set("transport", flags.transport);
  report.Set("erpc_calls_per_s", apps::Median(erpc_rates));
  report.Set("native_calls_per_s", apps::Median(native_rates));
  report.Set("ratio_to_native", apps::Median(ratios));
  report.Print(flags.json);
  return absl::OkStatus();
}

absl::Status Compare(const Flags& flags) {
  if (flags.size == 0) return apps::UsageError("--size: an empty response would mean failure");
  const std::vector<int> cpus = apps::PickCpus(2);
  std::vector<std::string> command = flags.keys.ForChild();
  command.insert(command.begin(), {apps::OwnExecutable(), "server", "--transport", flags.transport,
                                   "--cpu", absl::StrCat(cpus.front())});
  const auto server = apps::ServerProcess::Start(command);
  if (!server.ok()) return server.status();

  if (absl::Status status = apps::RunOnCpus({&cpus.back(), 1}); !status.ok()) return status;
  const absl::StatusOr<std::string> transport =
      StartDevices(flags, server->address(), apps::MemifClient);
  if (!transport.ok()) return transport.status();
  absl::StatusOr<Endpoint> endpoint =
      Endpoint::Create({.transport = *transport, .keys = flags.keys.Choice()});
  if (!endpoint.ok()) return endpoint.status();
  ErpcClient erpc_client(server->address(), flags.size, flags.window);
  NativeClient native_client(*std::move(endpoint), erpc_client.AskForNote(), flags.size,
                             flags.window);
  return RunSlices(flags, erpc_client, native_client);
}

absl::Status Run(absl::Status (*command)(const Flags&), const Flags& flags) {
  setenv("FLIT_ERPC_TRANSPORT", flags.transport.c_str(), /*overwrite=*/1);
  if (flags.keys.keyring) {
    setenv("FLIT_ERPC_KEY_FILE", flags.keys.path.c_str(), /*overwrite=*/1);
  } else if (std::getenv("FLIT_ERPC_KEY_FILE") != nullptr) {
    return apps::UsageError("FLIT_ERPC_KEY_FILE would apply to one side only; give --key-file");
  }
  try {
    return command(flags);
  } catch (const std::runtime_error& error) {
    return absl::UnknownError(error.what());
  }
}

int Main(int argc, char** argv) {
  Flags flags;
  apps::Program program("flit-erpc-echo", "Measures what eRPC's API costs over Flit's own.");
  apps::Command compare = program.Add("compare", "Runs both in turns, against a server process",
                                      [&] { return Run(Compare, flags); });
  compare.Size("--size", flags.size, erpc::CTransport::kMaxDataPerPkt, "Bytes in each message");
  compare.Count("--window", flags.window, 1, 1024, "Calls in flight");
  compare.Count("--slices", flags.slices, 1, 100'000, "Turns that each API gets");
  compare.Count("--slice-calls", flags.slice_calls, 1, 1'000'000'000, "Calls in each turn");
  compare.Flag("--json", flags.json, "Print one JSON object");
  apps::Command server =
      program.Add("server", "The process that compare starts", [&] { return Run(Serve, flags); });
  server.Count("--cpu", flags.cpu, 0, kMostCpus - 1, "Where to run");
  for (apps::Command* command : {&compare, &server}) {
    flags.keys.AddTo(*command);
    command->Choice("--transport", flags.transport, {"udp", "dpdk"},
                    "Loopback, or DPDK on a memif pair");
  }
  return program.Main(argc, argv);
}

}  // namespace
}  // namespace flit::erpc_echo

int main(int argc, char** argv) { return flit::erpc_echo::Main(argc, argv); }
