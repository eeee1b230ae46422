// flit-cli stats.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/shell/commands.h"
#include "flit/apps/shell/stats_report.h"
#include "flit/apps/shell/target.h"
#include "flit/rpc/cluster/replica_set.h"
#include "flit/rpc/health.h"

namespace flit::apps::shell {
namespace {

constexpr int kTimedRoundTrips = 5;

struct StatsFlags {
  Target target;
  bool json = false;
};

absl::Status ExplainStatsError(const absl::Status& error) {
  if (!absl::IsUnimplemented(error)) return DescribeFailure(error);
  return absl::UnimplementedError("the server has remote_stats switched off, or is of release 0.1");
}

absl::StatusOr<ThreadReport> AskThread(Endpoint& endpoint, Session& session, const Target& target) {
  ThreadReport report;
  const absl::StatusOr<MsgBuf> reply =
      session.CallBlocking(kStatsMethod, {}, {.metadata = target.metadata});
  if (!reply.ok()) return ExplainStatsError(reply.status());
  if (!report.stats.ParseFromArray(reply->data(), static_cast<int>(reply->size())))
    return absl::InternalError("the server's statistics are malformed");
  for (int i = 0; i < kTimedRoundTrips; ++i) {
    const Instant start = endpoint.Now();
    const absl::StatusOr<Health> health = ReadHealth(session.CallBlocking(kHealthMethod, {}));
    if (!health.ok()) return DescribeFailure(health.status());
    report.round_trip = std::min(report.round_trip, endpoint.Now() - start);
    report.health = *health;
  }
  report.shared_memory = session.stats().shared_memory;
  return report;
}

absl::Status ShowStats(StatsFlags flags) {
  const absl::StatusOr<EndpointOptions> options = flags.target.Prepare();
  if (!options.ok()) return options.status();
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(*options);
  if (!endpoint.ok()) return endpoint.status();
  // A replica set finds all the threads of a server, on whichever ports they are.
  const std::string& address = flags.target.address;
  absl::StatusOr<ReplicaSet> set = ReplicaSet::Create(*endpoint, {address});
  if (!set.ok()) return set.status();

  std::vector<ThreadReport> threads;
  absl::Status status;
  for (int number = 0; Session* session = set->session(address, number); ++number) {
    absl::StatusOr<ThreadReport> thread = AskThread(*endpoint, *session, flags.target);
    if (!thread.ok() && number == 0) return thread.status();
    status.Update(WithContext(absl::StrCat("thread ", number), thread.status()));
    if (thread.ok()) threads.push_back(*std::move(thread));
  }
  status.Update(Emit(flags.json ? FormatStatsAsJson(threads) : FormatStatsAsText(threads)));
  return status;
}

}  // namespace

void AddStats(Program& program) {
  auto [command, flags] = program.Add(
      "stats", "Show each thread's sessions, paths, round trips and methods", ShowStats);
  command.Flag("--json", flags->json, "Print one JSON object");
  flags->target.AddMetadataTo(command);
  flags->target.AddTo(command);
  command.Require("--connect");
}

}  // namespace flit::apps::shell
