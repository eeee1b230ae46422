// `flit-bench factors`, which measures what each optimisation is worth by turning it off.

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "flit/apps/bench/calls/call_loop.h"
#include "flit/apps/bench/calls/endpoint_options.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/factors/factor.h"
#include "flit/apps/bench/factors/pauses.h"
#include "flit/apps/bench/workload/figures.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/own_server.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr Duration kFactorWarmUp = std::chrono::milliseconds(10);
constexpr Duration kFactorSlice = std::chrono::milliseconds(30);
constexpr char kWithLoss[] = "with_loss";
constexpr char kWithKeys[] = "with_keys";

struct FactorsFlags {
  apps::TransportFlags transport;
  std::string workload = "rate";
  std::string only = "all";
  std::string disturb = "none";
  double drop = 0.001;
  Duration duration = std::chrono::seconds(10);
  bool json = false;
};

struct Variant {
  uint32_t factor = 0;
  double drop = 0;
  bool without_keys = false;
};

// The slices of one variant, each paired with a slice of the default settings.
struct Comparison {
  std::string name;
  Variant variant;
  Series changed;
  Series unchanged;
};

class Factors {
 public:
  Factors(const FactorsFlags& flags, apps::OwnServer& server, std::string address)
      : flags_(flags),
        benchmark_(flags.workload == "rate" ? Benchmark::kRate : Benchmark::kBandwidth),
        server_(server),
        address_(std::move(address)) {
    if (benchmark_ == Benchmark::kRate) {
      workload_.window = 64;
    } else {
      workload_.size = 8 << 20;
      workload_.traffic = flags.workload == "request" ? Traffic::kRequest : Traffic::kResponse;
    }
    for (uint32_t factor = 1; factor < kFactors.size(); ++factor) {
      const std::string name = kFactors[factor].name;
      if (flags.only == "all" || flags.only == name) Compare(name, {.factor = factor});
    }
    if (flags.only == kWithLoss) Compare(kWithLoss, {.drop = flags.drop});
    if (flags.only == kWithKeys) Compare(kWithKeys, {});
  }

  absl::Status Run() {
    apps::Progress progress("factors");
    const Instant start = Instant::clock::now();
    const Variant baseline = {.without_keys = flags_.only == kWithKeys};
    bool default_first = true;
    do {
      for (Comparison& comparison : comparisons_) {
        for (const bool unchanged : {default_first, !default_first}) {
          const absl::Status status = unchanged ? RunSlice(baseline, comparison.unchanged)
                                                : RunSlice(comparison.variant, comparison.changed);
          if (!status.ok()) return status;
        }
        progress.Show(
            std::chrono::duration<double>(Instant::clock::now() - start) / flags_.duration,
            comparison.name);
      }
      default_first = !default_first;
    } while (Instant::clock::now() - start < flags_.duration);
    return absl::OkStatus();
  }

  apps::Report Describe() const {
    apps::Report report;
    report.Set("benchmark", "factors");
    report.Set("transport", flags_.transport.name);
    report.Set("workload", flags_.workload);
    report.Set("disturb", flags_.disturb);
    for (const Comparison& comparison : comparisons_) {
      apps::Report row;
      comparison.changed.WriteHeadline(row);
      comparison.changed.WriteRatio("ratio_to_default", comparison.unchanged, row);
      report.Nest(comparison.name, row);
    }
    apps::Report row;
    comparisons_.front().unchanged.WriteHeadline(row);
    report.Nest(kFactors[0].name, row);
    return report;
  }

 private:
  void Compare(const std::string& name, Variant variant) {
    const Series empty(benchmark_, workload_.size);
    comparisons_.push_back({name, variant, empty, empty});
  }

  EndpointOptions OptionsFor(Variant variant) const {
    EndpointOptions options =
        WithBenchLimits(flags_.transport.Options(), Limits().max_message_bytes, variant.drop);
    if (server_.shares_cpu()) options.spin = Duration::zero();
    if (variant.without_keys) options.keys = {};
    kFactors[variant.factor].apply(options);
    return options;
  }

  absl::Status SetUpServer(Variant variant) {
    absl::StatusOr<Endpoint> endpoint = Endpoint::Create(
        OptionsFor({.without_keys = std::exchange(server_without_keys_, variant.without_keys)}));
    if (!endpoint.ok()) return endpoint.status();
    const NextSlice next{variant.factor, flags_.disturb == "server-pauses", variant.without_keys};
    return endpoint->Connect(address_)
        .CallBlocking(kNextSlice, endpoint->Copy(BytesOf(next)))
        .status();
  }

  absl::Status RunSlice(Variant variant, Series& series) {
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    if (absl::Status status = SetUpServer(variant); !status.ok()) return status;
    absl::StatusOr<Endpoint> endpoint = Endpoint::Create(OptionsFor(variant));
    if (!endpoint.ok()) return endpoint.status();
    CallLoop loop(
        *std::move(endpoint), {address_}, workload_, server_.shares_cpu(), [this](uint64_t) {
          return apps::StopRequested() ? absl::CancelledError("interrupted") : server_.CheckAlive();
        });
    loop.AwaitSessions(std::chrono::seconds(30));
    const auto pauses =
        flags_.disturb == "client-pauses" ? Pauses::Start() : std::unique_ptr<Pauses>();
    if (!pauses.ok()) return pauses.status();

    // The first call of a large size maps and touches its buffers.
    loop.Run(kFactorWarmUp, 1, nullptr);
    loop.Run(kFactorWarmUp, UINT64_MAX, nullptr);
    if (flags_.disturb == "slow-handler") {
      loop.endpoint().RunAfter(kFactorSlice / 10,
                               [&loop] { loop.session().Call(kSlow, {}, nullptr); });
    }
    const Tally tally = loop.Run(kFactorSlice, UINT64_MAX, nullptr);
    series.AddSlice(tally, apps::Histogram());
    return tally.corrupt != 0 ? absl::DataLossError("a call was corrupt") : loop.first_error();
  }

  const FactorsFlags& flags_;
  const Benchmark benchmark_;
  Workload workload_;
  apps::OwnServer& server_;
  const std::string address_;
  bool server_without_keys_ = false;
  std::deque<Comparison> comparisons_;
};

absl::Status RunFactors(FactorsFlags flags) {
  if (absl::Status status = flags.transport.CheckForOwnServer("factors"); !status.ok())
    return status;
  if (flags.drop != FactorsFlags().drop && flags.only != kWithLoss)
    return apps::UsageError("--drop needs --only with_loss");
  if (flags.only == kWithKeys && !flags.transport.keys.keyring)
    return apps::UsageError("--only with_keys needs --key-file");

  apps::CatchStopSignals();
  absl::StatusOr<apps::OwnServer> server =
      apps::OwnServer::Start("factors-server", flags.transport.ForChild());
  if (!server.ok()) return server.status();
  const absl::StatusOr<std::string> address = flags.transport.PrepareClient(server->address());
  if (!address.ok()) return address.status();
  if (absl::Status status = server->PinClient(); !status.ok()) return status;

  Factors factors(flags, *server, *address);
  absl::Status status = factors.Run();
  status.Update(server->Stop().status());
  if (status.ok()) factors.Describe().Print(flags.json);
  return status;
}

}  // namespace

void AddFactorsCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "factors", "Turn off each shortcut in turn, and compare with the default", RunFactors);
  std::vector<std::string> names = {"all"};
  for (size_t factor = 1; factor < kFactors.size(); ++factor)
    names.emplace_back(kFactors[factor].name);
  names.insert(names.end(), {kWithLoss, kWithKeys});
  command.Choice("--workload", flags->workload, {"rate", "request", "response"},
                 "64 calls of 32 bytes in flight, or one with 8 MiB in that message");
  command.Choice("--only", flags->only, names,
                 "Compare just this; all leaves out with_loss and with_keys");
  command.Probability("--drop", flags->drop, "What with_loss loses, in each direction");
  command.Choice("--disturb", flags->disturb,
                 {"none", "client-pauses", "server-pauses", "slow-handler"},
                 "In every slice: 1 ms pauses every 10 ms, or one 10 ms handler");
  command.Time("--duration", flags->duration, std::chrono::milliseconds(1), "How long to run");
  command.Flag("--json", flags->json, "Print the report as one JSON object");
  flags->transport.AddTo(command);
}

}  // namespace flit::bench
