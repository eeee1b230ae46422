// `flit-bench doctor`, which says which transports work here.

#include <cstdio>

#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/doctor/output.h"

namespace flit::bench {
namespace {

struct DoctorFlags {
  std::string transport;
  bool json = false;
};

absl::Status RunDoctor(const DoctorFlags& flags) {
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
  command.Choice("--transport", flags->transport, {"udp", "dpdk", "verbs"},
                 "Check only this one, and fail if it is not usable");
  command.Flag("--json", flags->json, "Print one JSON object");
}

}  // namespace flit::bench
