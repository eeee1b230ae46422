// `flit-raft status`.

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/survey.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {
namespace {

constexpr char kUnreachable[] = "unreachable";

std::string ToJson(const Survey& survey) {
  apps::Report report;
  if (survey.leader) {
    report.Set("leader", survey.nodes[*survey.leader].address);
    report.Set("term", survey.nodes[*survey.leader].status->term);
  }
  int place = 0;
  for (const auto& [address, status] : survey.nodes) {
    const std::string key = absl::StrCat("nodes.", place++);
    report.Set(key + ".address", address);
    if (status.ok()) {
      report.Nest(key, ReportOf(*status));
    } else {
      report.Set(key + ".role", kUnreachable);
      report.Set(key + ".error", std::string(status.status().message()));
    }
  }
  return report.ToJson();
}

std::string ToTable(const Survey& survey) {
  int width = 0;
  for (const Survey::Entry& node : survey.nodes) {
    width = std::max(width, static_cast<int>(node.address.size()));
  }
  std::string table =
      absl::StrFormat("%-*s  %-13s  %2s %6s %11s %11s %10s  %-7s  %s\n", width, "address", "role",
                      "id", "term", "commit", "applied", "keys", "storage", "cluster");
  for (const auto& [address, status] : survey.nodes) {
    absl::StrAppendFormat(&table, "%-*s  %-13s  ", width, apps::OneLine(address),
                          status.ok() ? RoleOf(*status) : kUnreachable);
    table += status.ok() ? absl::StrFormat(
                               "%2s %6d %11d %11d %10d  %-7s  %s\n",
                               status->id == kNobody ? "-" : absl::StrCat(status->id), status->term,
                               status->commit, status->applied, status->keys, StorageOf(*status),
                               NameOf(status->cluster.settled ? status->cluster : ClusterId()))
                         : apps::OneLine(std::string(status.status().message())) + "\n";
  }
  return table;
}

absl::Status PrintStatus(const apps::ClientFlags& flags) {
  absl::StatusOr<apps::Client> link = flags.Start();
  if (!link.ok()) return link.status();
  const Survey survey =
      Survey::Take(link->endpoint, link->servers, std::min(flags.timeout, Survey::kPatience));
  absl::Status status = apps::Emit(flags.json ? ToJson(survey) : ToTable(survey));
  if (!survey.leader) status.Update(apps::PlainFailure("no leader was found"));
  return status;
}

}  // namespace

void AddStatusCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "status", "Print each node's role and progress; status 1 if none leads", PrintStatus);
  flags->AddJsonTo(command);
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::raft::cli
