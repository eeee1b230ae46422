#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "flit/apps/api_bench/callers.h"
#include "flit/apps/api_bench/commands.h"
#include "flit/apps/common/child_process.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/progress.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/common/transport_flags.h"

namespace flit::api_bench {
namespace {

constexpr Duration kPatience = std::chrono::seconds(30);
constexpr Duration kSliceLength = std::chrono::milliseconds(10);
constexpr std::array<const char*, 3> kStyleNames = {"raw", "typed", "coroutine"};

// One slice of each style, by its value.
using Round = std::array<Slice, kStyleNames.size()>;

struct Flags {
  apps::TransportFlags transport;
  std::string connect;
  Load load;
  Duration duration = std::chrono::seconds(6);
  bool json = false;
};

absl::StatusOr<std::vector<Round>> Measure(const Flags& flags, Endpoint& endpoint,
                                           Session& session) {
  apps::Progress progress("rate");
  const size_t count = std::max<size_t>(flags.duration / (kSliceLength * kStyleNames.size()), 1);
  std::vector<Round> rounds;
  while (rounds.size() <= count) {
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    progress.Show(static_cast<double>(rounds.size()) / static_cast<double>(count), "");
    Round& round = rounds.emplace_back();
    for (size_t turn = 0; turn < round.size(); ++turn) {
      const size_t style = (rounds.size() + turn) % round.size();  // Each goes first in turn.
      const absl::StatusOr<Slice> slice =
          RunSlice(static_cast<Style>(style), endpoint, session, flags.load, kSliceLength);
      if (!slice.ok()) return apps::WithContext("a call to " + session.address(), slice.status());
      round[style] = *slice;
    }
  }
  rounds.erase(rounds.begin());  // It connected, and warmed both ends up.
  return rounds;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

apps::Report Summarise(const Flags& flags, const std::vector<Round>& rounds) {
  apps::Report report;
  report.Set("transport", flags.transport.name);
  if (flags.transport.UsesMemif()) report.Set("device", "memif");
  report.Set("size", flags.load.size);
  report.Set("window", flags.load.window);
  report.Set("rounds", rounds.size());
  constexpr auto kRaw = static_cast<size_t>(Style::kRaw);
  for (size_t style = 0; style < kStyleNames.size(); ++style) {
    uint64_t calls = 0;
    std::vector<double> rates, ratios;
    for (const Round& round : rounds) {
      calls += round[style].calls;
      rates.push_back(round[style].calls_per_s);
      ratios.push_back(round[style].calls_per_s / round[kRaw].calls_per_s);
    }
    const std::string name = kStyleNames[style];
    report.Set(name + ".completed", calls);
    report.Set(name + ".calls_per_s", Median(rates));
    if (style != kRaw) report.Set(name + ".ratio_to_raw", Median(ratios));
  }
  return report;
}

absl::Status RunClient(const Flags& flags, const std::string& server, int cpu, bool shares_cpu) {
  const absl::StatusOr<std::string> address = flags.transport.PrepareClient(server);
  if (!address.ok()) return address.status();
  // Only now, so that the device's own threads stay free.
  if (absl::Status status = apps::RunOnCpus({&cpu, 1}); !status.ok()) return status;
  EndpointOptions options = flags.transport.Options();
  options.default_timeout = kPatience;
  if (shares_cpu) options.spin = Duration::zero();
  // Whatever matters comes back as a call's status.
  options.log = [](LogLevel, std::string_view) {};
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  Session session = endpoint->Connect(*address);
  const absl::StatusOr<std::vector<Round>> rounds = Measure(flags, *endpoint, session);
  if (rounds.ok()) Summarise(flags, *rounds).Print(flags.json);
  return rounds.status();
}

absl::Status RunRate(const Flags& flags) {
  if (absl::Status status = flags.transport.Check(); !status.ok()) return status;
  apps::CatchStopSignals();
  const std::vector<int> cpus = apps::PickCpus(2);
  if (!flags.connect.empty()) return RunClient(flags, flags.connect, cpus.back(), false);
  if (flags.transport.name == "dpdk" && !flags.transport.UsesMemif()) {
    return apps::UsageError("a DPDK device of your own needs a server to --connect to");
  }

  const bool shares_cpu = cpus.size() == 1;
  std::vector<std::string> command = {apps::OwnExecutable(), "server", "--listen=127.0.0.1:0",
                                      "--cpu=" + std::to_string(cpus.front())};
  if (shares_cpu) command.emplace_back("--sleep");
  for (const std::string& flag : flags.transport.ForChild()) command.push_back(flag);
  const absl::StatusOr<std::unique_ptr<apps::ChildProcess>> started =
      apps::ChildProcess::Start(command);
  if (!started.ok()) return started.status();
  apps::ChildProcess& server = **started;
  const absl::StatusOr<std::string> address = apps::AwaitListening(server, kPatience);
  if (!address.ok()) return apps::WithContext("the server process", address.status());

  const absl::Status status = RunClient(flags, *address, cpus.back(), shares_cpu);
  server.Signal(SIGTERM);
  // The server's death explains whatever else went wrong.
  const absl::Status stopped = server.Wait(kPatience);
  return stopped.ok() ? status : apps::WithContext("the server process", stopped);
}

}  // namespace

void AddRateCommand(apps::Program& program) {
  const auto flags = std::make_shared<Flags>();
  apps::Command command =
      program.Add("rate", "Compare the call rates of raw callbacks, typed calls and coroutines",
                  [flags] { return RunRate(*flags); });
  command.Address("--connect", flags->connect, "A flit-api-bench server; by default, starts one");
  command.Size("--size", flags->load.size, 1 << 20, "The payload of each request and reply");
  command.Count("--window", flags->load.window, 1, 1024, "Calls in flight");
  command.Time("--duration", flags->duration, kSliceLength, "For all three styles together");
  command.Flag("--json", flags->json, "Print one JSON object");
  flags->transport.AddTo(command);
}

}  // namespace flit::api_bench
