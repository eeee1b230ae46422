#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/client_run.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/common/client_flags.h"

namespace flit::bench {
namespace {

constexpr uint64_t kMostCallsInFlight = 1 << 20;
constexpr uint64_t kMostSessions = 100'000;

void AddSharedFlags(apps::Command& command, ClientOptions& options) {
  command.Option("--connect", "HOST:PORT[,...]", "",
                 "The server to call, at each of its rails; by default, one of its own",
                 [&options](std::string_view text) {
                   options.connect = text;
                   std::vector<std::string> rails;
                   absl::Status status = apps::ParseServers(text, rails);
                   if (rails.size() <= kMostRails) return status;
                   return absl::InvalidArgumentError(
                       absl::StrCat("a session has at most ", kMostRails, " rails"));
                 });
  command.Count("--rails", options.rails, 1, kMostRails, "How many rails its own server has");
  command.Exclusive("--connect", "--rails");
  command.Time("--duration", options.length.duration, std::chrono::microseconds(1),
               "How long to run, warm-up included");
  command.Count("--count", options.length.count, 1, INT64_MAX,
                "Make exactly this many calls, warm-up included");
  command.Exclusive("--duration", "--count");
  command.Time("--timeout", options.timeout, Duration(1), "How long a call may take");
  command.Probability("--drop", options.drop, "Lose this share of the packets, in each direction");
  command.Flag("--verify", options.workload.verify, "Check every payload byte");
  command.Flag("--sleep", options.sleep, "Sleep while idle, for senders that share a core");
  command.Flag("--floor", options.floor, "Take turns with the bare device, and compare");
  command.Flag("--json", options.json, "Print the report as one JSON object");
  options.transfer.AddTo(command);
  options.transport.AddTo(command);
}

void AddLatency(apps::Program& program) {
  const auto options = std::make_shared<ClientOptions>();
  apps::Command command = program.Add("latency", "Time round trips, one call at a time",
                                      [options] { return RunClient(*options); });
  command.Size("--size", options->workload.size, kLargestMessage, "Bytes of request, and of reply");
  AddSharedFlags(command, *options);
}

void AddRate(apps::Program& program) {
  const auto options = std::make_shared<ClientOptions>();
  options->benchmark = Benchmark::kRate;
  Workload& workload = options->workload;
  workload.window = 64;
  apps::Command command = program.Add("rate", "Count calls per second, with many in flight",
                                      [options] { return RunClient(*options); });
  command.Size("--size", workload.size, kLargestMessage, "Bytes of request, and of reply");
  command.Count("--window", workload.window, 1, kMostCallsInFlight,
                "Calls in flight, on all sessions together");
  command.Count("--sessions", workload.sessions, 1, kMostSessions, "Sessions, which take turns");
  AddSharedFlags(command, *options);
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
  command.Size("--size", options->workload.size, kLargestMessage, "Bytes of payload in a call");
  command.Choice("--direction", *direction, {"request", "response"},
                 "Which message has the payload");
  command.Flag("--bulk", options->workload.bulk,
               "The server pulls or pushes the payload through a bulk handle");
  AddSharedFlags(command, *options);
}

}  // namespace

void AddClientCommands(apps::Program& program) {
  AddLatency(program);
  AddRate(program);
  AddBandwidth(program);
}

}  // namespace flit::bench
