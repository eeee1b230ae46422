// `flit-bench overload`, which measures goodput against offered load, up to far past capacity.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/own_server.h"
#include "flit/apps/harness/plot.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {
namespace {

// Multiples of the server's capacity.
constexpr double kLoads[] = {0.5, 0.9, 1.2, 2, 5, 10};
// Capacity is measured with this much work in flight.
constexpr Duration kWorkInFlight = std::chrono::milliseconds(10);
constexpr Duration kLongestWait = std::chrono::milliseconds(10);

struct OverloadFlags {
  apps::TransportFlags transport;
  Duration handler_time = std::chrono::milliseconds(2);
  std::string run_on = "dispatch";
  Duration timeout = std::chrono::milliseconds(200);
  Duration duration = std::chrono::seconds(2);
  std::string plot;
  bool json = false;
};

double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Counts only the calls that end after the first third of a run, and before its end.
class Caller {
 public:
  Caller(const OverloadFlags& flags, Endpoint endpoint, const std::string& address)
      : flags_(flags), endpoint_(std::move(endpoint)), session_(endpoint_.Connect(address)) {}

  // Keeps a few calls in flight, with no deadline to speak of. Gives calls a second.
  absl::StatusOr<double> MeasureCapacity() {
    if (absl::Status status = CallOnce().status(); !status.ok()) return status;
    const auto window = std::clamp<uint64_t>(kWorkInFlight / flags_.handler_time, 4, 512);
    for (const Instant end = Begin(); endpoint_.Now() < end && !apps::StopRequested();) {
      while (pending_ < window) Call(std::chrono::minutes(1));
      endpoint_.RunOnce(kLongestWait);
    }
    AwaitPending();
    if (served_ == 0) return absl::FailedPreconditionError("no call was served; raise --duration");
    return PerSecond(served_);
  }

  absl::StatusOr<apps::Report> Offer(double load, double capacity) {
    const Instant end = Begin();
    const double gap = 1e9 / (load * capacity);
    double due = 0;
    for (Instant now; (now = endpoint_.Now()) < end && !apps::StopRequested();) {
      const auto elapsed = static_cast<double>((now - start_).count());
      for (int i = 0; i < kMostCallsInAPoll && due <= elapsed; ++i) {
        Call(flags_.timeout);
        due += gap;
      }
      endpoint_.RunOnce(std::min(Duration(static_cast<int64_t>(due - elapsed)), kLongestWait));
    }
    apps::Report point;
    point.Set("load", load);
    point.Set("offered_per_s", due / gap / Seconds(flags_.duration));
    point.Set("goodput_per_s", PerSecond(served_));
    point.Set("share_of_capacity", PerSecond(served_) / capacity);
    point.Set("refused_per_s", PerSecond(refused_));
    point.Set("timed_out_per_s", PerSecond(timed_out_));
    if (absl::Status status = CallOnce().status(); !status.ok()) return status;
    point.Set("recovery_ms", 1e3 * Seconds(endpoint_.Now() - end));
    AwaitPending();
    return point;
  }

 private:
  static constexpr int kMostCallsInAPoll = 256;

  MethodId method() const { return flags_.run_on == "worker" ? kBusyOnWorker : kBusy; }
  double PerSecond(uint64_t calls) const {
    return static_cast<double>(calls) / Seconds(flags_.duration / 3 * 2);
  }

  // Returns the end of the run.
  Instant Begin() {
    served_ = refused_ = timed_out_ = 0;
    start_ = endpoint_.Now();
    return start_ + flags_.duration;
  }

  void Call(Duration timeout) {
    ++pending_;
    session_.Call(method(), endpoint_.Copy(BytesOf(flags_.handler_time)), {.timeout = timeout},
                  [this](const absl::StatusOr<MsgBuf>& reply) {
                    --pending_;
                    const Duration elapsed = endpoint_.Now() - start_;
                    if (elapsed < flags_.duration / 3 || elapsed > flags_.duration) return;
                    ++(reply.ok() ? served_ : MayHaveRun(reply.status()) ? timed_out_ : refused_);
                  });
  }

  absl::StatusOr<MsgBuf> CallOnce() {
    // The session's queue may be full of earlier calls.
    while (session_.stats().backlog != 0 && !apps::StopRequested()) endpoint_.RunOnce(kLongestWait);
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    return session_.CallBlocking(method(), endpoint_.Copy(BytesOf(flags_.handler_time)));
  }

  void AwaitPending() {
    while (pending_ != 0 && !apps::StopRequested()) endpoint_.RunOnce(kLongestWait);
  }

  const OverloadFlags& flags_;
  Instant start_{};
  uint64_t pending_ = 0;
  uint64_t served_ = 0;
  uint64_t refused_ = 0;
  uint64_t timed_out_ = 0;
  Endpoint endpoint_;
  Session session_;
};

std::string PlotScript(const std::vector<apps::Report>& points) {
  std::string script = "$points << END\n0 0 0 0\n";
  for (const apps::Report& point : points) {
    for (const char* key : {"offered_per_s", "goodput_per_s", "refused_per_s", "timed_out_per_s"})
      absl::StrAppend(&script, point.Number(key).value_or(0), " ");
    script += "\n";
  }
  return script +
         "END\nset multiplot layout 2,1 title 'Goodput against offered load'\nset grid\n"
         "set key top left\nset style data linespoints\nset yrange [0:*]\nset lmargin 10\n"
         "set ylabel 'Served a second'\nplot $points using 1:2 notitle\n"
         "set xlabel 'Calls offered a second'\nset ylabel 'Failed a second'\n"
         "plot $points using 1:3 title 'Refused', '' using 1:4 title 'Timed out'\n"
         "unset multiplot\n";
}

absl::Status Measure(const OverloadFlags& flags, Caller& caller) {
  std::vector<apps::Report> points;
  apps::Report report;
  {
    apps::Progress progress("overload");
    const absl::StatusOr<double> capacity = caller.MeasureCapacity();
    if (!capacity.ok()) return capacity.status();
    report.Set("benchmark", "overload");
    report.Set("transport", flags.transport.name);
    report.Set("run_on", flags.run_on);
    report.Set("capacity_per_s", *capacity);
    for (const double load : kLoads) {
      progress.Show(static_cast<double>(points.size()) / std::size(kLoads), "offering");
      absl::StatusOr<apps::Report> point = caller.Offer(load, *capacity);
      if (!point.ok()) return point.status();
      points.push_back(*std::move(point));
    }
  }
  std::string text = flags.json ? report.ToJsonWith("points", points) : report.ToText();
  for (const apps::Report& point : points) text += flags.json ? "" : "\n" + point.ToText();
  absl::Status status = apps::Emit(text);
  if (!flags.plot.empty()) status.Update(apps::WriteSvgPlot(PlotScript(points), flags.plot));
  return status;
}

absl::Status RunOverload(OverloadFlags flags) {
  if (absl::Status status = flags.transport.CheckForOwnServer("overload"); !status.ok())
    return status;
  if (flags.handler_time > kLongestBusyTime)
    return apps::UsageError("--handler-time may be at most 1s");
  apps::CatchStopSignals();
  absl::StatusOr<apps::OwnServer> server =
      apps::OwnServer::Start("overload-server", flags.transport.ForChild());
  if (!server.ok()) return server.status();
  const absl::StatusOr<std::string> address = flags.transport.PrepareClient(server->address());
  if (!address.ok()) return address.status();
  if (absl::Status status = server->PinClient(); !status.ok()) return status;
  EndpointOptions options = flags.transport.Options();
  if (server->shares_cpu()) options.spin = Duration::zero();
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  Caller caller(flags, *std::move(endpoint), *address);
  return server->StopAfter(Measure(flags, caller));
}

}  // namespace

void AddOverloadCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("overload", "Offer a slow server up to ten times what it can serve", RunOverload);
  command.Time("--handler-time", flags->handler_time, std::chrono::microseconds(1),
               "How long the handler takes");
  command.Choice("--run-on", flags->run_on, {"dispatch", "worker"}, "The thread that runs it");
  command.Time("--timeout", flags->timeout, std::chrono::microseconds(1),
               "How long a call may take");
  command.Time("--duration", flags->duration, std::chrono::milliseconds(1),
               "How long each load is offered");
  command.Text("--plot", "FILE", flags->plot,
               "Draw the results in this file as SVG; needs gnuplot");
  command.Flag("--json", flags->json, "Print the report as one JSON object");
  flags->transport.AddTo(command);
}

}  // namespace flit::bench
