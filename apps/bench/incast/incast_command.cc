// `flit-bench incast`, which shows congestion control on a simulated network.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/incast/incast.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/plot.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/options.h"

namespace flit::bench {
namespace {

// Receivers touch as much memory as they receive, up to this.
constexpr uint64_t kMostSimulatedBytes = uint64_t{64} << 30;

struct IncastFlags {
  IncastOptions simulation;
  std::string cc = "on";
  std::string topology = "star";
  std::string direction = "request";
  std::string plot;
  bool json = false;
};

std::string PlotScript(const IncastFlags& flags, const IncastResult& result) {
  std::string script = "$trace << END\n";
  for (const IncastResult::Sample& sample : result.trace) {
    absl::StrAppend(&script, apps::Microseconds(sample.time) / 1e3, " ",
                    static_cast<double>(sample.queued_bytes) / 1e3, " ",
                    absl::StrJoin(sample.gbps, " "), "\n");
  }
  absl::StrAppend(&script,
                  "END\nset multiplot layout 2,1 title 'Simulated: ", flags.simulation.senders,
                  " senders, ", flags.topology, ", congestion control ", flags.cc,
                  "'\nunset key\nset grid\nset lmargin 10\nset yrange [0:*]\n",
                  "set ylabel 'switch queue, KB'\nplot $trace using 1:2 with lines\n",
                  "set xlabel 'time, ms'\nset ylabel 'first senders, Gb/s each'\n",
                  "plot for [i=3:", 2 + result.trace.front().gbps.size(),
                  "] $trace using 1:i with lines\nunset multiplot\n");
  return script;
}

apps::Report Describe(const IncastFlags& flags, const IncastResult& result) {
  apps::Report report;
  report.Set("benchmark", "incast");
  report.Set("network", "simulated");
  report.Set("topology", flags.topology);
  report.Set("direction", flags.direction);
  report.Set("senders", flags.simulation.senders);
  report.Set("cc", flags.cc);
  report.Set("link_utilization", result.link_utilization);
  report.Set("goodput_gbps", result.goodput_gbps);
  report.Set("rtt_p50_us", apps::Microseconds(result.rtts.Percentile(0.5)));
  report.Set("rtt_p99_us", apps::Microseconds(result.rtts.Percentile(0.99)));
  report.Set("fairness", result.fairness);
  report.Set("drops", result.drops);
  report.Set("marks", result.marks);
  report.Set("retransmits", result.retransmits);
  report.Set("completed", result.completed);
  report.Set("failed", result.failed);
  return report;
}

absl::Status RunIncast(IncastFlags flags) {
  IncastOptions& options = flags.simulation;
  options.congestion_control = flags.cc == "on";
  options.dumbbell = flags.topology == "dumbbell";
  options.replies = flags.direction == "response";
  if (options.packet_bytes < 1000) return apps::UsageError("--packet must be at least 1000 bytes");
  if (options.senders * options.call_bytes > kMostSimulatedBytes) {
    return apps::UsageError("--senders times --size may be at most 64 GiB");
  }
  apps::CatchStopSignals();
  const absl::StatusOr<IncastResult> result = [&] {
    apps::Progress progress("incast");
    return SimulateIncast(options, [&](double fraction) {
      progress.Show(fraction, "simulating");
      return apps::StopRequested() ? absl::CancelledError("interrupted") : absl::OkStatus();
    });
  }();
  if (!result.ok()) return result.status();
  if (result->rtts.count() == 0) {
    return absl::FailedPreconditionError(
        "nothing was acknowledged after warm-up; raise --duration or --buffer");
  }
  Describe(flags, *result).Print(flags.json);
  absl::Status status = apps::WithContext("a call failed", result->first_failure);
  if (!flags.plot.empty())
    status.Update(apps::WriteSvgPlot(PlotScript(flags, *result), flags.plot));
  return status;
}

}  // namespace

void AddIncastCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("incast", "Simulate many senders that share one link", RunIncast);
  IncastOptions& options = flags->simulation;
  command.Count("--senders", options.senders, 1, 20'000, "Hosts that each keep one call in flight");
  command.Choice("--cc", flags->cc, {"on", "off"}, "Off leaves a fixed 32 credits a session");
  command.Choice("--topology", flags->topology, {"star", "dumbbell"},
                 "One receiver, or one for each sender behind a shared link");
  command.Choice("--direction", flags->direction, {"request", "response"},
                 "Which message has the payload");
  command.Size("--size", options.call_bytes, kMaxMessageBytes, "Bytes of payload in a call");
  command.Count("--link-gbps", options.link_gbps, 1, 1600, "The speed of every link");
  command.Time("--rtt", options.base_rtt, std::chrono::microseconds(1),
               "The round trip's propagation delay");
  command.Size("--packet", options.packet_bytes, 65'507, "The largest packet");
  command.Size("--buffer", options.buffer_bytes, uint64_t{4} << 30, "A switch's shared buffer");
  command.Size("--mark-above", options.mark_above_bytes, uint64_t{4} << 30,
               "The queue above which a switch marks packets with ECN; 0 for never");
  command.Probability("--drop", options.loss, "Lose this share of the packets at random");
  command.Time("--jitter", options.jitter, Duration::zero(),
               "Delay each packet by a random time up to this");
  command.Time("--duration", options.duration, std::chrono::milliseconds(1),
               "Simulated time, of which the first third is warm-up");
  command.Text("--plot", "FILE", flags->plot,
               "Write queue and rates over time as SVG (by gnuplot)");
  command.Flag("--json", flags->json, "Print the report as one JSON object");
}

}  // namespace flit::bench
