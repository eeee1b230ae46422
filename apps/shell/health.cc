// flit-cli health.

#include "flit/rpc/health.h"

#include "flit/apps/cli/output.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/shell/commands.h"
#include "flit/apps/shell/target.h"

namespace flit::apps::shell {
namespace {

struct HealthFlags {
  Target target;
  bool json = false;
};

absl::Status CheckHealth(HealthFlags flags) {
  const absl::StatusOr<Channel> channel = flags.target.Connect();
  if (!channel.ok()) return channel.status();
  const absl::StatusOr<Health> health = ReadHealth(channel->CallBlocking(kHealthMethod, {}));
  if (absl::IsUnimplemented(health.status()))
    return absl::UnimplementedError("the server is of release 0.1, which has no health check");
  if (!health.ok()) return DescribeFailure(health.status());
  Report report;
  report.Set("status", health->serving ? "serving" : "not serving");
  report.Set("threads", static_cast<uint64_t>(health->threads));
  if (flags.json) report.Print(/*json=*/true);
  if (!health->serving) return PlainFailure("not serving");
  return flags.json ? absl::OkStatus() : Emit("serving\n");
}

}  // namespace

void AddHealth(Program& program) {
  auto [command, flags] = program.Add(
      "health", "Ask whether the server is serving; status 0 only if it is", CheckHealth);
  command.Flag("--json", flags->json, "Print one JSON object");
  flags->target.AddTo(command);
  command.Require("--connect");
}

}  // namespace flit::apps::shell
