// `flit-bench keygen`, which writes a key file.

#include "absl/time/clock.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/security/keyring.h"

namespace flit::bench {
namespace {

struct KeygenFlags {
  std::string path;
  // The name has the time in it, so that an old and a new key can share a file during rotation.
  std::string name = absl::FormatTime("key-%Y%m%d-%H%M%E3S", absl::Now(), absl::UTCTimeZone());
  bool json = false;
};

absl::Status RunKeygen(const KeygenFlags& flags) {
  const absl::Status status = GenerateKeyFile(flags.path, flags.name);
  if (absl::IsInvalidArgument(status)) return apps::UsageError(std::string(status.message()));
  if (!status.ok()) return status;
  apps::Report report;
  report.Set("file", flags.path);
  report.Set("name", flags.name);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddKeygenCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("keygen", "Write a new key for --key-file, readable only by you", RunKeygen);
  command.Operand("FILE", flags->path, "Where to write it; this must not exist");
  command.Text("--name", "NAME", flags->name, "What handlers see as the peer's key");
  command.Flag("--json", flags->json,
               "Print the file's path and the key's name as one JSON object");
}

}  // namespace flit::bench
