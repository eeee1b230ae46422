// `flit-raft demo`, which kills nodes and checks that no acknowledged write is lost.

#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/harness/narration.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/ledger.h"
#include "flit/apps/raft/cli/local_cluster.h"
#include "flit/apps/raft/cli/own_cluster.h"
#include "flit/apps/raft/cli/survey.h"
#include "flit/apps/startup/client_flags.h"

namespace flit::raft::cli {
namespace {

using apps::Show;

constexpr Duration kPatience = std::chrono::seconds(30);
constexpr size_t kWritesInAScene = 1000;

class Demo {
 public:
  Demo(LocalCluster& cluster, Endpoint& endpoint, Ledger& ledger)
      : cluster_(cluster),
        endpoint_(endpoint),
        ledger_(ledger),
        client_(endpoint, cluster.addresses(), kPatience) {}

  absl::Status Run() {
    return apps::Narrate({{"Three processes", [this] { return ShowWrites(); }},
                          {"The leader dies", [this] { return ShowFailover(); }},
                          {"It returns", [this] { return ShowCatchingUp(); }},
                          {"All three die", [this] { return ShowRecovery(); }}});
  }

 private:
  absl::Status FindLeader(const std::vector<std::string>& addresses) {
    const absl::StatusOr<Survey> survey = Survey::Await(endpoint_, addresses, kPatience);
    if (survey.ok()) leader_ = *survey->nodes[*survey->leader].status;
    return survey.status();
  }

  absl::Status Write(size_t count) { return ledger_.Write(endpoint_, client_, count); }

  absl::Status ShowNothingLost() {
    const absl::Status status = ledger_.Audit(endpoint_, client_);
    return Show(status, ledger_.acknowledged() > 0,
                absl::StrCat("All ", ledger_.acknowledged(),
                             " acknowledged writes read back: nothing was lost."));
  }

  absl::Status ShowWrites() {
    // Wait until all three vote. Before that, the cluster could not survive the loss of its leader.
    absl::Status status =
        Survey::Await(endpoint_, cluster_.addresses(), kPatience, &Survey::AllCaughtUp).status();
    if (status.ok()) status = FindLeader(cluster_.addresses());
    status = Show(status, leader_.role == Role::kLeader,
                  absl::StrCat("Node ", leader_.id, ", at ", leader_.leader, ", leads in term ",
                               leader_.term, "."));
    if (status.ok()) status = Write(kWritesInAScene);
    return Show(status, ledger_.acknowledged() >= kWritesInAScene,
                absl::StrCat(ledger_.acknowledged(), " writes are acknowledged, ", Ledger::kWindow,
                             " at a time."));
  }

  absl::Status ShowFailover() {
    absl::Status status = FindLeader(cluster_.addresses());
    if (status.ok()) status = Write(1);
    if (!status.ok()) return status;
    killed_ = leader_;
    endpoint_.Poll();
    const Instant death = endpoint_.Now();
    cluster_.node(killed_.id).Kill();
    status = Show(status, !cluster_.node(killed_.id).CheckAlive().ok(),
                  absl::StrCat("Node ", killed_.id, " gets SIGKILL, with ", ledger_.under_way(),
                               " writes under way."));
    if (status.ok()) status = Write(1);
    const Duration pause = endpoint_.Now() - death;

    std::vector<std::string> survivors = cluster_.addresses();
    survivors.erase(survivors.begin() + killed_.id);
    if (status.ok()) status = FindLeader(survivors);
    status = Show(status, leader_.id != killed_.id && leader_.term > killed_.term,
                  absl::StrCat("Writes resume after ", pause / std::chrono::milliseconds(1),
                               " ms: node ", leader_.id, " leads in term ", leader_.term, "."));
    if (status.ok()) status = Write(kWritesInAScene);
    return status.ok() ? ShowNothingLost() : status;
  }

  absl::Status ShowCatchingUp() {
    if (absl::Status status = cluster_.Restart(killed_.id); !status.ok()) return status;
    const absl::StatusOr<Survey> survey =
        Survey::Await(endpoint_, cluster_.addresses(), kPatience, &Survey::AllCaughtUp);
    if (!survey.ok()) return survey.status();
    const NodeStatus& returned = *survey->nodes[killed_.id].status;
    return Show(
        survey.status(), returned.keys == ledger_.acknowledged(),
        absl::StrCat("Node ", returned.id, " restarts from its directory, and catches up to ",
                     returned.keys, " keys."));
  }

  absl::Status ShowRecovery() {
    if (absl::Status status = Write(kWritesInAScene); !status.ok()) return status;
    endpoint_.Poll();
    cluster_.KillAll();
    const absl::Status status = Show(cluster_.RestartAll(), ledger_.acknowledged() > 0,
                                     absl::StrCat("They get SIGKILL, with ", ledger_.under_way(),
                                                  " writes under way, and restart."));
    return status.ok() ? ShowNothingLost() : status;
  }

  LocalCluster& cluster_;
  Endpoint& endpoint_;
  Ledger& ledger_;
  Client client_;
  NodeStatus leader_;
  NodeStatus killed_;
};

absl::Status RunDemo(apps::ClientFlags& flags) {
  if (absl::Status status = CheckReachesLocalCluster(flags.transport); !status.ok()) return status;
  const auto directory = apps::PrepareDemo("flit-raft-demo");
  if (!directory.ok()) return directory.status();
  // Only processes are killed, so any directory will do.
  const auto words = flags.transport.ForChild({"--volatile"});
  absl::StatusOr<LocalCluster> cluster =
      LocalCluster::Start(apps::OwnExecutable(), directory->path(), words);
  if (!cluster.ok()) return cluster.status();
  flags.connect = cluster->addresses();
  Ledger ledger;
  absl::StatusOr<apps::Client> link = flags.Start();
  if (!link.ok()) return link.status();
  return Demo(*cluster, link->endpoint, ledger).Run();
}

}  // namespace

void AddDemoCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("demo", "Start three nodes, kill them, and check that nothing is lost", RunDemo);
  flags->transport.AddTo(command);
}

}  // namespace flit::raft::cli
