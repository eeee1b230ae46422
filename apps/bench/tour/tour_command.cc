// `flit-bench tour`, which runs the main benchmarks briefly and prints one table.

#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/workload/figures.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/child_process.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

struct TourFlags {
  std::string transport;  // Empty: all that need no device.
  Duration duration = std::chrono::milliseconds(500);
  apps::KeyFlags keys;
  bool json = false;
};

struct Stop {
  Benchmark benchmark;
  const char* title;
  const char* unit;
  double scale;
};

// Each runs with its subcommand's defaults.
constexpr Stop kStops[] = {
    {Benchmark::kLatency, "32 B round trip, median", "us", 1},
    {Benchmark::kRate, "32 B calls, 64 in flight", "M/s", 1e-6},
    {Benchmark::kBandwidth, "8 MiB requests", "Gb/s", 1},
};

constexpr Duration kChildPatience = std::chrono::minutes(2);

// Runs a benchmark in a child process, because a process can start DPDK only once.
absl::StatusOr<apps::Report> Visit(const Stop& stop, const std::string& transport,
                                   const TourFlags& flags) {
  std::vector<std::string> command = flags.keys.ForChild();
  command.insert(command.begin(),
                 {apps::OwnExecutable(), NameOf(stop.benchmark), "--transport", transport,
                  "--duration", apps::FormatTime(flags.duration), "--floor", "--json"});
  const auto child = apps::ChildProcess::Start(command);
  if (!child.ok()) return child.status();
  if (const absl::Status status = (*child)->Wait(flags.duration + kChildPatience); !status.ok())
    return status;
  return apps::Report::FromJson((*child)->output());
}

void PrintRow(const std::string& title, const std::string& flit, const std::string& floor,
              const std::string& ratio) {
  absl::PrintF("%-30s %13s %13s %7s\n", title, flit, floor, ratio);
  std::fflush(stdout);
}

void PrintResult(const Stop& stop, const apps::Report& report) {
  const auto figure = [&](const std::string& prefix) {
    const double value = report.Number(prefix + HeadlineOf(stop.benchmark)).value_or(0);
    return absl::StrFormat("%.2f %-4s", value * stop.scale, stop.unit);
  };
  PrintRow(absl::StrCat("  ", stop.title), figure(""), figure("floor."),
           absl::StrFormat("%.2f", report.Number("ratio_to_floor").value_or(0)));
}

const char* TitleOf(const std::string& transport) {
  if (transport == "verbs") return "Verbs UD, one port";
  if (transport == "shm") return "Shared memory";
  return transport == "udp" ? "Kernel UDP, loopback" : "DPDK, on memif";
}

absl::Status RunTour(const TourFlags& flags) {
  std::vector<std::string> transports = {"shm", "udp", "dpdk"};
  if (!flags.transport.empty()) {
    transports = {flags.transport};
    const apps::TransportFlags chosen = {.name = flags.transport};
    if (absl::Status status = chosen.Check(); !status.ok()) return status;
  }

  if (!flags.json) std::puts("Calls between two processes on this machine.");
  apps::Report tour;
  absl::Status status;
  for (const std::string& transport : transports) {
    if (!flags.json) {
      std::puts("");
      PrintRow(TitleOf(transport), "Flit     ", "bare device", "ratio");
    }
    for (const Stop& stop : kStops) {
      const std::string name = NameOf(stop.benchmark);
      const absl::StatusOr<apps::Report> report = Visit(stop, transport, flags);
      if (!report.ok()) {
        status.Update(apps::WithContext(name + " on " + transport, report.status()));
        break;
      }
      tour.Nest(transport + "." + name, *report);
      if (!flags.json) PrintResult(stop, *report);
    }
  }
  if (flags.json) {
    tour.Print(/*json=*/true);
  } else {
    std::puts(
        "\nThe bare device moves the same packets with no RPC layer. More: flit-bench --help");
  }
  return status;
}

}  // namespace

void AddTourCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "tour", "Run latency, rate and bandwidth briefly, on shared memory, UDP and memif", RunTour);
  command.Choice("--transport", flags->transport, {"shm", "udp", "dpdk", "verbs"},
                 "Visit only this one");
  flags->keys.AddTo(command);
  command.Time("--duration", flags->duration, std::chrono::microseconds(1), "How long each runs");
  command.Flag("--json", flags->json, "Print all the reports as one JSON object");
}

}  // namespace flit::bench
