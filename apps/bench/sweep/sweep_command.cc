// `flit-bench sweep`, which repeats a benchmark over a list of settings.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "flit/apps/bench/calls/client.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/sweep/sweep_output.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/plot.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr uint64_t kMostBytesInFlight = uint64_t{1} << 30;
constexpr size_t kLongestList = 256;
constexpr uint64_t kUsualSizes[] = {0,        32,        256,     1 << 10, 4 << 10, 16 << 10,
                                    64 << 10, 256 << 10, 1 << 20, 8 << 20, 64 << 20};

constexpr uint64_t kUsualWindows[] = {1, 4, 16, 64, 256, 1024};
constexpr uint64_t kWindowForSessions = 64;

struct SweepFlags {
  SweepOver over() const {
    if (!rates.empty()) return SweepOver::kRates;
    return sessions.size() > 1 ? SweepOver::kSessions : SweepOver::kWindows;
  }

  ClientOptions client;
  std::vector<uint64_t> sizes;    // Empty: not given.
  std::vector<uint64_t> windows;  // The same.
  std::vector<uint64_t> sessions = {1};
  std::vector<uint64_t> rates;
  std::string direction = "echo";
  std::string csv;
  std::string plot;
};

// Stores a list of numbers, separated by commas.
apps::Command::Store ListInto(std::vector<uint64_t>& list,
                              absl::StatusOr<uint64_t> (*parse)(std::string_view), uint64_t least,
                              uint64_t most) {
  return [&list, parse, least, most](std::string_view text) {
    list.clear();
    for (const auto item : absl::StrSplit(std::string(text), ',')) {
      const std::string word(absl::StripAsciiWhitespace(item));
      const absl::StatusOr<uint64_t> number = parse(word);
      if (!number.ok()) return number.status();
      if (*number < least || *number > most) {
        return absl::InvalidArgumentError(
            absl::StrCat("'", word, "' is not from ", least, " to ", most));
      }
      if (list.size() == kLongestList) {
        return absl::InvalidArgumentError(absl::StrCat("has more than ", kLongestList, " values"));
      }
      list.push_back(*number);
    }
    return absl::OkStatus();
  };
}

std::vector<Workload> PlanPoints(const SweepFlags& flags) {
  Workload point = flags.client.workload;
  point.timed = true;
  if (flags.direction == "request") point.traffic = Traffic::kRequest;
  if (flags.direction == "response") point.traffic = Traffic::kResponse;
  std::vector<uint64_t> sizes = flags.sizes;
  if (sizes.empty() && flags.over() != SweepOver::kWindows) sizes = {point.size};
  if (sizes.empty()) sizes.assign(std::begin(kUsualSizes), std::end(kUsualSizes));
  std::vector<uint64_t> windows = flags.windows;
  if (windows.empty() && flags.over() == SweepOver::kSessions) windows = {kWindowForSessions};
  if (windows.empty()) windows.assign(std::begin(kUsualWindows), std::end(kUsualWindows));

  std::vector<Workload> points;
  for (const uint64_t size : sizes) {
    point.size = size;
    const uint64_t widest = kMostBytesInFlight / std::max<uint64_t>(size, 1);
    for (const uint64_t value : flags.over() == SweepOver::kRates ? flags.rates : windows) {
      if (flags.over() == SweepOver::kRates) point.offered_per_s = value;
      point.window = point.offered_per_s != 0 ? std::min(kOpenLoopWindow, widest) : value;
      for (const uint64_t sessions : flags.sessions) {
        point.sessions = sessions;
        if (point.window <= widest) points.push_back(point);
      }
    }
  }
  return points;
}

apps::Report PointOf(SweepOver over, apps::Report measured, const Workload& workload) {
  if (const std::optional<double> calls_per_s = measured.Number("calls_per_s")) {
    measured.Set("gbps", *calls_per_s * static_cast<double>(workload.size) * 8 / 1e9);
  }
  apps::Report point;
  for (const std::string& column : SweepColumns(over)) {
    const auto entry = std::ranges::find(measured.entries(), column, &apps::Report::Entry::key);
    if (entry != measured.entries().end()) point.Set(column, entry->value);
  }
  return point;
}

absl::Status Plot(const SweepFlags& flags, const std::vector<apps::Report>& points) {
  const apps::TransportFlags& transport = flags.client.transport;
  const std::string script = SweepPlotScript(
      flags.over(), points,
      absl::StrCat("Flit on ", transport.UsesMemif() ? "memif (shared memory)" : transport.name,
                   ": ", flags.direction));
  if (flags.plot.empty() || script.empty()) return absl::OkStatus();
  return apps::WriteSvgPlot(script, flags.plot);
}

// Saves the results after each point, so that an early end loses nothing and a bad path shows at
// once.
absl::Status Record(const SweepFlags& flags, const std::vector<apps::Report>& points,
                    std::ofstream& csv) {
  const bool first = points.size() == 1;
  absl::Status status;
  if (!flags.client.json) {
    status = apps::Emit((first ? SweepHeading(flags.over()) : "") +
                        SweepRow(flags.over(), points.back()));
  }
  if (!flags.csv.empty()) {
    if (first) csv.open(flags.csv);
    csv << (first ? SweepCsvHeading(flags.over()) : "") << SweepCsvRow(flags.over(), points.back())
        << std::flush;
    if (!csv) status.Update(apps::SystemError("cannot write " + flags.csv));
  }
  if (first) status.Update(Plot(flags, points));
  return status;
}

bool IsSameFile(const std::string& first, const std::string& second) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path path = fs::weakly_canonical(fs::absolute(first, error), error);
  return !path.empty() && path == fs::weakly_canonical(fs::absolute(second, error), error);
}

absl::Status RunSweep(SweepFlags flags) {
  const std::vector<Workload> plan = PlanPoints(flags);
  if (plan.empty()) {
    return apps::UsageError("every size times every window is over the limit of " +
                            apps::FormatSize(kMostBytesInFlight) + " in flight");
  }
  if (flags.sessions.size() > 1 && (!flags.rates.empty() || flags.windows.size() > 1)) {
    return apps::UsageError("several --sessions need one window, and no --rates");
  }
  if (flags.client.workload.evenly && flags.over() != SweepOver::kRates) {
    return apps::UsageError("--arrivals needs --rates");
  }
  if (IsSameFile(flags.csv, flags.plot)) {
    return apps::UsageError("--csv and --plot name the same file");
  }
  flags.client.benchmark = flags.over() == SweepOver::kRates ? Benchmark::kLoad : Benchmark::kRate;
  flags.client.workload = std::ranges::max(plan, {}, &Workload::size);
  absl::StatusOr<Client> client = Client::Start(flags.client);
  if (!client.ok()) return client.status();

  std::vector<apps::Report> points;
  std::ofstream csv;
  absl::Status status;
  for (auto workload = plan.begin(); workload != plan.end() && status.ok(); ++workload) {
    std::optional<apps::Report> measured;
    status = client->Measure(*workload, measured);
    if (!measured || (!status.ok() && apps::StopRequested())) break;
    points.push_back(PointOf(flags.over(), *std::move(measured), *workload));
    status.Update(Record(flags, points, csv));
  }
  client->Finish(status);
  if (points.size() > 1) status.Update(Plot(flags, points));
  if (flags.client.json) {
    apps::Report report = DescribeRun("sweep", flags.client.transport);
    report.Set("direction", flags.direction);
    if (flags.sessions.size() == 1) report.Set("sessions", flags.sessions[0]);
    status.Update(apps::Emit(report.ToJsonWith("points", points)));
  }
  return status;
}

}  // namespace

void AddSweepCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("sweep", "Measure each size at each window, rate or count of sessions", RunSweep);
  ClientOptions& client = flags->client;
  client.length.duration = std::chrono::milliseconds(500);
  // A call may have to wait behind all the bytes in flight.
  client.timeout = std::chrono::minutes(1);
  command.Option("--sizes", "SIZE,...", "",
                 "Bytes of payload; by default from 0 to 64MiB, or 32 with --rates",
                 ListInto(flags->sizes, apps::ParseSize, 0, kMaxMessageBytes));
  command.Option("--windows", "N,...", absl::StrJoin(kUsualWindows, ","),
                 "Calls in flight; a point with over 1GiB in flight is left out",
                 ListInto(flags->windows, apps::ParseCount, 1, kMostCallsInFlight));
  command.Option("--rates", "N,...", "", "Calls a second, offered as by the load command",
                 ListInto(flags->rates, apps::ParseCount, 1, kMostOfferedPerSecond));
  command.Exclusive("--windows", "--rates");
  client.AddArrivalsFlag(command);
  command.Choice("--direction", flags->direction, {"echo", "request", "response"},
                 "Which messages have the payload");
  command.Option("--sessions", "N,...", "1",
                 "Sessions, which take turns; with several counts, 64 calls of 32 bytes by default",
                 ListInto(flags->sessions, apps::ParseCount, 1, kMostSessions));
  client.AddManyHostsFlag(command);
  command.Text("--csv", "FILE", flags->csv, "Write the points to this file as CSV");
  command.Text("--plot", "FILE", flags->plot, "Draw them in this file as SVG; needs gnuplot");
  client.AddServerFlags(command);
  client.AddCallFlags(command);
}

}  // namespace flit::bench
