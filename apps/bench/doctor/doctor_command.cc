// `flit-bench doctor`, which says which transports work here.

#include <cstdio>

#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/doctor/output.h"
#include "flit/apps/bench/doctor/path.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/startup/key_flags.h"

namespace flit::bench {
namespace {

struct DoctorFlags {
  std::string transport;
  std::string connect;
  apps::KeyFlags keys;
  bool json = false;
};

absl::Status ReportPath(const DoctorFlags& flags) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create({.keys = flags.keys.Choice()});
  if (!endpoint.ok()) return endpoint.status();
  const absl::StatusOr<SessionStats> path = doctor::TryPath(*endpoint, flags.connect);
  if (!path.ok()) return path.status();
  apps::Report report;
  report.Set("path", std::string(path->shared_memory ? "shm" : "udp"));
  if (!path->shared_memory) report.Set("why_not_shm", path->why_not_shared_memory);
  report.Print(flags.json);
  return absl::OkStatus();
}

absl::Status RunDoctor(const DoctorFlags& flags) {
  if (!flags.connect.empty()) return ReportPath(flags);
  const doctor::Machine machine = doctor::InspectMachine();
  std::vector<doctor::Diagnosis> diagnoses = doctor::Diagnose(machine);
  if (!flags.transport.empty()) {
    std::erase_if(diagnoses, [&](const auto& each) { return each.transport != flags.transport; });
  }
  std::fputs((flags.json ? ToJson(machine, diagnoses) : ToText(machine, diagnoses)).c_str(),
             stdout);
  if (flags.transport.empty() || diagnoses.front().usable) return absl::OkStatus();
  return absl::UnavailableError(flags.transport + " is not usable: " + diagnoses.front().detail);
}

}  // namespace

void AddDoctorCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "doctor", "List this machine's transports, devices and limits, and what to fix", RunDoctor);
  command.Choice("--transport", flags->transport, {"udp", "shm", "dpdk", "verbs"},
                 "Check only this one, and fail if it is not usable");
  command.Address("--connect", flags->connect,
                  "Only say which path a session to this server takes, and why");
  command.Exclusive("--connect", "--transport");
  flags->keys.AddTo(command);
  command.Flag("--json", flags->json, "Print one JSON object");
}

}  // namespace flit::bench
