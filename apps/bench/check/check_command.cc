// `flit-bench check`, which tests a pair of hosts and prints a report to attach to a bug.

#include <sys/utsname.h>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/client_options.h"
#include "flit/apps/bench/check/steps.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/doctor/machine.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/version.h"

namespace flit::bench {
namespace {

struct CheckFlags {
  ClientOptions client;
  Duration step_time = std::chrono::seconds(3);
  uint64_t seed = std::random_device()();
};

apps::Report DescribeHost() {
  utsname system{};
  uname(&system);
  apps::Report report;
  report.Set("flit", std::string(kVersion));
  report.Set("kernel", absl::StrCat(system.release, " ", system.machine));
  const doctor::Machine machine = doctor::InspectMachine();
  for (size_t i = 0; i < machine.nics.size(); ++i) {
    const doctor::PciNic& nic = machine.nics[i];
    report.Set(absl::StrCat("nic.", i),
               absl::StrCat(nic.address, " ", nic.model, " ", nic.driver, " ", nic.interface));
  }
  for (size_t i = 0; i < machine.rdma_devices.size(); ++i)
    report.Set(absl::StrCat("rdma_device.", i), machine.rdma_devices[i].name);
  return report;
}

apps::Report DescribeStep(Checker& checker, const apps::Report& own, Duration time) {
  const EndpointStats stats = checker.endpoint().stats();
  apps::Report report;
  report.Set("result", checker.status().ok() ? "passed" : checker.status().ToString());
  report.Set("calls", checker.verified_calls());
  report.Set("bytes", checker.verified_bytes());
  report.Set("seconds", std::chrono::duration<double>(time).count());
  for (const auto& [key, value] : own.entries()) report.Set(key, value);
  for (const auto& [key, count] :
       {std::pair("retransmits", stats.retransmits),
        {"sent_bytes_copied", stats.tx_bytes_copied},
        {"rdma_bytes", stats.rdma.bytes_written + stats.rdma.bytes_read},
        {"rdma_fallbacks", stats.rdma.fallbacks},
        {"device_drops", stats.drops.device_receive + stats.drops.device_send},
        {"malformed_packets", stats.drops.malformed},
        {"reconnects", checker.session().stats().reconnects}}) {
    if (count != 0) report.Set(key, count);
  }
  return report;
}

absl::Status RunSteps(const CheckFlags& flags, apps::Report& report) {
  const ClientOptions& client = flags.client;
  const absl::StatusOr<std::string> server = client.transport.PrepareClient(client.connect);
  if (!server.ok()) return server.status();
  absl::StatusOr<EndpointOptions> options = client.ForEndpoint(/*shares_cpu=*/false);
  if (!options.ok()) return options.status();

  absl::Status outcome;
  for (apps::Progress progress("check"); const CheckStep& step : CheckSteps()) {
    progress.Show(static_cast<double>(&step - CheckSteps().data()) / CheckSteps().size(),
                  step.name);
    options->inject_loss = step.loss;
    options->spin = step.sleeps ? Duration::zero() : EndpointOptions().spin;
    absl::StatusOr<Endpoint> endpoint = Endpoint::Create(*options);
    if (!endpoint.ok()) return endpoint.status();
    Checker checker(*std::move(endpoint), *server, flags.seed);
    apps::Report own;
    const Instant start = Instant::clock::now();
    step.run(checker, start + flags.step_time, own);
    checker.Finish();
    report.Nest(step.name, DescribeStep(checker, own, Instant::clock::now() - start));
    if (checker.status().ok()) continue;
    outcome.Update(absl::Status(checker.status().code(),
                                absl::StrCat(step.name, ": ", checker.status().message())));
    // The later steps would only wait for a server that does not answer.
    if (checker.verified_calls() == 0 || apps::StopRequested()) break;
  }
  return outcome;
}

absl::Status RunCheck(const CheckFlags& flags) {
  if (absl::Status status = flags.client.Check(); !status.ok()) return status;
  apps::CatchStopSignals();
  apps::Report report = DescribeHost();
  const apps::TransportFlags& transport = flags.client.transport;
  transport.Describe(report);
  if (transport.name == "dpdk") {
    report.Set("dpdk_device", absl::StrCat(transport.dpdk_interface, transport.dpdk_port, " ",
                                           transport.dpdk_eal));
    report.Set("dpdk_queues", transport.dpdk_queues);
  }
  report.Set("seed", flags.seed);
  const absl::Status outcome = RunSteps(flags, report);
  report.Set("result", outcome.ok() ? "passed" : "failed");
  if (!outcome.ok()) report.Set("cause", outcome.ToString());
  report.Print(flags.client.json);
  return outcome;
}

}  // namespace

void AddCheckCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "check", "Test the path to a `flit-bench server`, verifying every byte", RunCheck);
  flags->client.AddConnectFlag(command, "The server, at each of its rails");
  command.Require("--connect");
  flags->client.transfer.AddTo(command);
  command.Time("--step-time", flags->step_time, Duration(1), "How long each random step runs");
  command.Time("--timeout", flags->client.timeout, Duration(1), "How long a call may take");
  command.Count("--seed", flags->seed, 0, UINT64_MAX, "Picks the sizes and the payloads");
  command.Flag("--json", flags->client.json, "Print the report as one JSON object");
  flags->client.transport.AddTo(command);
}

}  // namespace flit::bench
