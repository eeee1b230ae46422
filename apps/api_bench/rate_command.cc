#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "flit/apps/api_bench/callers.h"
#include "flit/apps/api_bench/commands.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/median.h"
#include "flit/apps/common/own_server.h"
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
    report.Set(name + ".calls_per_s", apps::Median(rates));
    if (style != kRaw) report.Set(name + ".ratio_to_raw", apps::Median(ratios));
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
  const int cpu = apps::PickCpus(2).back();
  if (!flags.connect.empty()) return RunClient(flags, flags.connect, cpu, false);
  if (absl::Status status = flags.transport.CheckReachesChild(); !status.ok()) return status;

  absl::StatusOr<apps::OwnServer> server =
      apps::OwnServer::Start("server", flags.transport.ForChild());
  if (!server.ok()) return server.status();
  return server->StopAfter(RunClient(flags, server->address(), cpu, server->shares_cpu()));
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
