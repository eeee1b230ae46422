#include "flit/apps/raft/cli/survey.h"

#include <algorithm>
#include <utility>

#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/raft/client/leader_search.h"

namespace flit::raft::cli {
namespace {

constexpr Duration kPause = std::chrono::milliseconds(10);
constexpr size_t kMostAsked = size_t{3} * kMostNodes;

void Ask(Endpoint& endpoint, const std::vector<std::string>& addresses, Duration patience,
         Survey& survey) {
  std::vector<Session> sessions;
  sessions.reserve(addresses.size());
  size_t unanswered = addresses.size();
  for (const std::string& address : addresses) {
    const size_t place = survey.nodes.size();
    survey.nodes.push_back({address, absl::UnknownError("not asked")});
    sessions.push_back(endpoint.Connect(address));
    AskStatus(sessions.back(), patience, [&, place](absl::StatusOr<NodeStatus> status) {
      --unanswered;
      if (status.ok() && status->role == Role::kLeader &&
          (!survey.leader || status->term > survey.nodes[*survey.leader].status->term)) {
        survey.leader = place;
      }
      survey.nodes[place].status = std::move(status);
    });
  }
  while (unanswered > 0) endpoint.RunOnce();
}

}  // namespace

Survey Survey::Take(Endpoint& endpoint, const std::vector<std::string>& addresses,
                    Duration patience) {
  Survey survey;
  Ask(endpoint, addresses, patience, survey);
  // A removed node knows no leader, but knows the members.
  for (size_t place = 0; place < survey.nodes.size() && place < kMostAsked && !survey.leader;
       ++place) {
    if (!survey.nodes[place].status.ok()) continue;
    const NodeStatus& status = *survey.nodes[place].status;
    std::vector<std::string> hints;
    if (!status.leader.empty()) hints.push_back(status.leader);
    if (status.roster.HasRemoved(status.id)) {
      for (const Member& member : status.roster.members) hints.push_back(member.address);
    }
    std::erase_if(hints, [&](const std::string& hint) { return survey.Find(hint) != nullptr; });
    Ask(endpoint, hints, patience, survey);
  }
  return survey;
}

absl::StatusOr<Survey> Survey::Await(Endpoint& endpoint, const std::vector<std::string>& addresses,
                                     Duration timeout,
                                     const std::function<bool(const Survey&)>& wanted) {
  for (const Instant start = endpoint.Now(); endpoint.Now() - start < timeout;) {
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    Survey survey = Take(endpoint, addresses);
    if (survey.leader && (!wanted || wanted(survey))) return survey;
    endpoint.RunUntilDone(endpoint.Sleep(kPause));
  }
  return absl::DeadlineExceededError("the cluster did not settle in time");
}

const Survey::Entry* Survey::Find(std::string_view address) const {
  const auto found = std::ranges::find(nodes, address, &Entry::address);
  return found == nodes.end() ? nullptr : &*found;
}

bool Survey::AllCaughtUp() const {
  return leader && std::ranges::all_of(nodes, [this](const Entry& node) {
           return node.status.ok() && !node.status->catching_up &&
                  node.status->applied == nodes[*leader].status->last_index;
         });
}

apps::Report ReportOf(const NodeStatus& status) {
  apps::Report report;
  if (status.id != kNobody) report.Set("id", uint64_t{status.id});
  report.Set("role", RoleOf(status));
  report.Set("term", status.term);
  report.Set("leader", status.leader);
  report.Set("commit", status.commit);
  report.Set("applied", status.applied);
  report.Set("first_index", status.first_index);
  report.Set("last_index", status.last_index);
  report.Set("keys", status.keys);
  report.Set("sessions", status.sessions);
  report.Set("snapshots_installed", status.snapshots_installed);
  report.Set("storage", StorageOf(status));
  if (status.cluster.settled) report.Set("cluster_id", NameOf(status.cluster));
  return report;
}

}  // namespace flit::raft::cli
