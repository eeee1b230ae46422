// `flit-bench latency`, `rate`, `bandwidth` and `load`.

#include <memory>
#include <optional>
#include <string>

#include "flit/apps/bench/calls/client.h"
#include "flit/apps/bench/commands.h"

namespace flit::bench {
namespace {

// If it gets as far as making calls, it prints its report even when it fails.
absl::Status RunClient(const ClientOptions& options) {
  absl::StatusOr<Client> client = Client::Start(options);
  if (!client.ok()) return client.status();
  std::optional<apps::Report> report;
  absl::Status status = client->Measure(options.workload, report);
  const apps::Report served = client->Finish(status);
  if (!report) return status;
  if (const std::optional<uint64_t> runs = served.Count("handler_runs")) {
    report->Set("handler_runs", *runs);
  }
  const std::optional<uint64_t> copied = served.Count("bytes_copied");
  if (copied && options.benchmark == Benchmark::kBandwidth) {
    report->Set("server_bytes_copied", *copied);
  }
  report->Print(options.json);
  return status;
}

void AddClosedLoopFlags(apps::Command& command, ClientOptions& options) {
  command.Count("--count", options.length.count, 1, INT64_MAX,
                "Make exactly this many calls, warm-up included");
  command.Flag("--floor", options.floor, "Take turns with the bare device, and compare");
  options.AddServerFlags(command);
  options.AddCallFlags(command);
  command.Exclusive("--duration", "--count");
}

void AddLatency(apps::Program& program) {
  auto [command, options] =
      program.Add("latency", "Time round trips, one call at a time", RunClient);
  command.Size("--size", options->workload.size, kMaxMessageBytes,
               "Bytes of request, and of reply");
  AddClosedLoopFlags(command, *options);
}

void AddRate(apps::Program& program) {
  auto [command, options] =
      program.Add("rate", "Count calls per second, with many in flight", RunClient);
  options->benchmark = Benchmark::kRate;
  Workload& workload = options->workload;
  workload.window = 64;
  command.Size("--size", workload.size, kMaxMessageBytes, "Bytes of request, and of reply");
  command.Count("--window", workload.window, 1, kMostCallsInFlight,
                "Calls in flight, on all sessions together");
  command.Count("--sessions", workload.sessions, 1, kMostSessions, "Sessions, which take turns");
  options->AddManyHostsFlag(command);
  AddClosedLoopFlags(command, *options);
}

void AddBandwidth(apps::Program& program) {
  const auto options = std::make_shared<ClientOptions>();
  options->benchmark = Benchmark::kBandwidth;
  options->workload.size = 8 << 20;
  const auto direction = std::make_shared<std::string>("request");
  apps::Command command =
      program.Add("bandwidth", "Measure the goodput of large calls", [options, direction] {
        options->workload.traffic =
            *direction == "request" ? Traffic::kRequest : Traffic::kResponse;
        return RunClient(*options);
      });
  command.Size("--size", options->workload.size, kMaxMessageBytes, "Bytes of payload in a call");
  command.Choice("--direction", *direction, {"request", "response"},
                 "Which message has the payload");
  command.Flag("--bulk", options->workload.bulk,
               "The server pulls or pushes the payload through a bulk handle");
  AddClosedLoopFlags(command, *options);
}

void AddLoad(apps::Program& program) {
  auto [command, options] =
      program.Add("load", "Time calls that arrive at a given rate", RunClient);
  options->benchmark = Benchmark::kLoad;
  Workload& workload = options->workload;
  workload.window = kOpenLoopWindow;
  command.Count("--rate", workload.offered_per_s, 1, kMostOfferedPerSecond, "Calls a second");
  command.Require("--rate");
  options->AddArrivalsFlag(command);
  command.Size("--size", workload.size, kMaxMessageBytes, "Bytes of request, and of reply");
  command.Count("--window", workload.window, 1, kMostCallsInFlight,
                "The most calls in flight; a wait for room counts as latency");
  command.Count("--sessions", workload.sessions, 1, kMostSessions, "Sessions, which take turns");
  options->AddManyHostsFlag(command);
  options->AddServerFlags(command);
  options->AddCallFlags(command);
}

}  // namespace

void AddClientCommands(apps::Program& program) {
  AddLatency(program);
  AddRate(program);
  AddBandwidth(program);
  AddLoad(program);
}

}  // namespace flit::bench
