// The part of Replica that agrees on the cluster's identity, joins it and leaves it.

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/raft/server/identity.h"
#include "flit/apps/raft/server/replica.h"
#include "flit/base/environment.h"

namespace flit::raft {
namespace {

// In election timeouts.
constexpr int kAdmissionPatience = 25;

std::string Describe(const Roster& roster) {
  return absl::StrJoin(roster.members, ", ", [](std::string* text, const Member& member) {
    absl::StrAppend(text, member.id, " at ", member.address);
    if (member.seat != Seat::kVoting) absl::StrAppend(text, " (", NameOf(member.seat), ")");
  });
}

}  // namespace

void Replica::SaveMembership() {
  const bool voter = node_.standing() == Standing::kVoter;
  if (!voter) stored_as_voter_ = false;
  if (storage_ != nullptr) storage_->SaveMembership({node_.standing(), cluster_, was_introduced_});
  ++unsaved_memberships_;
  WhenDurable([this, voter] {
    if (--unsaved_memberships_ == 0) stored_as_voter_ = voter;
  });
}

// Refuses a peer of another cluster. Once an identity is settled, every member has its number,
// except one that has since lost all its data.
absl::Status Replica::CheckCluster(ClusterId senders, bool sender_is_empty) const {
  if (senders.number == cluster_.number) return absl::OkStatus();
  const bool blank = !node_.admitted() && node_.log().last_index() == 0;
  if (!cluster_.settled && (!senders.settled || blank)) return absl::OkStatus();
  // An empty node that asks for votes may belong here, and a leader will soon admit it. UNAVAILABLE
  // keeps it from reporting a wrong setting.
  if (sender_is_empty && !senders.settled) return absl::UnavailableError("the cluster exists");
  return absl::FailedPreconditionError(
      absl::StrCat("it belongs to another cluster: its identity is ", NameOf(cluster_), ", not ",
                   NameOf(senders)));
}

// Checks who a peer takes this node for. A node without data becomes that, if it may.
absl::Status Replica::Recognise(const Envelope& envelope, ClusterId senders, bool sender_is_empty,
                                const std::optional<Introduction>& introduction) {
  if (introduction && node_.log().last_index() == 0 && identity_is_durable_ &&
      (!node_.admitted() || senders == cluster_)) {
    Identity offered = {envelope.to, introduction->founders, std::string(introduction->cluster)};
    if (offered != identity_ &&
        MayBecome(options_, identity_, was_introduced_, offered, introduction->address)) {
      TakeIdentity(std::move(offered));
    }
  }
  if (!identity_is_durable_) return absl::UnavailableError("this node is waiting for its disk");
  if (absl::Status status = peers_->Check(envelope, senders); !status.ok()) return status;
  if (introduction) node_.ForgoBootstrap();
  return CheckCluster(senders, sender_is_empty);
}

void Replica::TakeIdentity(Identity identity) {
  identity_ = std::move(identity);
  was_introduced_ = true;
  stored_as_voter_ = false;
  cluster_ = {};
  heard_roster_ = {};
  node_.Renumber(identity_.id);
  options_.on_event("the cluster has called; this is " + NameOf(identity_));
  if (storage_ == nullptr) return;
  storage_->SetAlone(false);
  storage_->SaveIdentity(identity_, {node_.standing(), cluster_, was_introduced_}, node_.vote());
  identity_is_durable_ = false;
  WhenDurable([this] { identity_is_durable_ = true; });
}

void Replica::AdoptCluster(ClusterId leaders) {
  if (cluster_.settled || leaders.number == 0 || leaders == cluster_) return;
  cluster_ = leaders;
  SaveMembership();
}

// Draws the cluster's identity, and settles it once every node has stored it in this term. From
// then on every later leader has the same number.
void Replica::LeadCluster() {
  if (cluster_.number == 0) AdoptCluster({internal::RandomNumber()});
  if (std::exchange(holders_term_, node_.term()) != node_.term()) cluster_holders_.clear();
  if (StoredCluster() != 0 && cluster_holders_.size() + 1 == node_.roster().members.size())
    AdoptCluster({cluster_.number, /*settled=*/true});
}

// Has the leader commit a write that changes nothing, and then asks it how far it has committed.
// These are a client's calls, so a leader of release 0.1 answers them too.
void Replica::SeekAdmission(Sender leader, Term term) {
  const std::string address(peers_->AddressOf(leader.id));
  if (term <= seeking_admission_ || address.empty()) return;
  seeking_admission_ = term;
  const Duration patience = kAdmissionPatience * options_.election_timeout;
  const auto finish = [this, leader, term, incarnation = node_.incarnation()](
                          const absl::StatusOr<NodeStatus>& answer) {
    if (seeking_admission_ == term) seeking_admission_ = 0;
    if (!answer.ok() || node_.admitted() || node_.incarnation() != incarnation) return;
    const NodeStatus& status = *answer;
    // The node led in this term before the write and after it, so the entry is of this term.
    if (status.role != Role::kLeader || status.term != term ||
        status.cluster.number != leader.cluster.number || !CheckCluster(status.cluster).ok()) {
      return;
    }
    AdoptCluster(status.cluster);
    node_.Admit(leader.id, {term, status.commit});
    StepSoon();
  };
  Session& session = peers_->session(address);
  // This write changes nothing: no session has the id zero, so the store answers that it has
  // expired.
  session.Call(kWrite, session.Copy(Encode(Command{.verb = Verb::kDelete})), {.timeout = patience},
               [this, address, patience, finish](const absl::StatusOr<MsgBuf>& answer) {
                 if (!answer.ok() || apps::ByteReader(answer->text()).UpTo(Outcome::kBusy) !=
                                         Outcome::kSessionExpired) {
                   return finish(absl::UnavailableError("nothing was committed"));
                 }
                 AskStatus(peers_->session(address), patience, finish);
               });
}

const Roster& Replica::known_roster() const {
  const Roster& own = node_.committed_roster();
  return heard_roster_.version > own.version ? heard_roster_ : own;
}

// No leader calls a node that has been removed, so a node without a leader asks the others for
// their roster. A removed one goes on asking, and so can tell clients where the cluster is.
void Replica::WatchRoster() {
  peers_->Prune(heard_roster_);
  desk_.ForgetLimitsOfRemovedNodes();
  if (const Roster& roster = known_roster(); roster.version > reported_roster_) {
    reported_roster_ = roster.version;
    options_.on_event("the members are " + Describe(roster));
    endpoint_->SetServing(!is_removed() && !retiring_);
  }
  leaderless_ticks_ = node_.leader() == kNobody ? leaderless_ticks_ + 1 : 0;
  const auto interval = static_cast<uint64_t>(options_.election_timeout / options_.heartbeat);
  if (!cluster_.settled || leaderless_ticks_ % interval != interval - 1) return;
  const Roster& latest =
      heard_roster_.version > node_.roster().version ? heard_roster_ : node_.roster();
  for (const Member& member : latest.members) {
    if (member.id == identity_.id) continue;
    AskStatus(peers_->session(member.address), options_.election_timeout,
              [this](absl::StatusOr<NodeStatus> status) {
                if (!status.ok() || status->cluster != cluster_) return;
                if (status->role == Role::kLeader) heard_leader_ = status->leader;
                if (status->roster.version > heard_roster_.version)
                  heard_roster_ = std::move(status->roster);
              });
  }
}

void Replica::ReportMembership() {
  const bool empty = node_.log().last_index() == 0;
  std::string_view line;
  if (is_removed()) {
    line = "this node has been removed; stop it, and delete its directory";
  } else if (identity_.id == kNobody) {
    line =
        "this node is empty, and waits for a cluster to call it; `flit-raft member add` makes one "
        "do so";
  } else if (node_.needs_consent()) {
    line = empty ? "every node is empty; to start a new cluster, restart any with --bootstrap"
                 : "most nodes have lost their data, so this one may lack acknowledged writes; to "
                   "go on without those, restart it with --accept-loss";
  } else if (node_.standing() == Standing::kVoter) {
    if (reported_membership_.empty() || !stored_as_voter_) return;
    line = node_.roster().Votes(identity_.id) ? "this node is up to date, and votes"
                                              : "this node is catching up from the leader";
  } else if (node_.admitted()) {
    line = "this node is catching up from the leader";
  } else if (empty && was_introduced_) {
    return;
  } else if (empty && options_.bootstrap) {
    line = "this node is empty; it waits for a leader, or for every node to be up and empty";
  } else if (empty) {
    line =
        "this node is empty, and takes no part until it has caught up from a leader; a new "
        "cluster needs --bootstrap";
  } else {
    line =
        "this node's log may lack writes that it acknowledged; it takes no part until it has "
        "caught up from a leader, or every node is up; start a node that is gone for good on an "
        "empty directory";
  }
  if (line != reported_membership_) options_.on_event(reported_membership_.assign(line));
}

}  // namespace flit::raft
