// The part of Replica that agrees on the cluster's identity and joins the cluster.

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/server/replica.h"
#include "flit/base/environment.h"

namespace flit::raft {
namespace {

// In election timeouts.
constexpr int kAdmissionPatience = 25;

}  // namespace

void Replica::SaveMembership() {
  const bool voter = node_.standing() == Standing::kVoter;
  if (!voter) stored_as_voter_ = false;
  if (storage_ != nullptr) storage_->SaveMembership({node_.standing(), cluster_});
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

void Replica::AdoptCluster(ClusterId leaders) {
  if (cluster_.settled || leaders.number == 0 || leaders == cluster_) return;
  cluster_ = leaders;
  SaveMembership();
}

// Draws the cluster's identity, and settles it once every node has stored it in this term. From
// then on every later leader has the same number.
void Replica::LeadCluster() {
  if (cluster_.number == 0) AdoptCluster({internal::RandomNumber()});
  if (std::exchange(holders_term_, node_.term()) != node_.term()) cluster_holders_.reset();
  cluster_holders_[options_.id] = StoredCluster() != 0;
  if (cluster_holders_.count() == options_.peers.size())
    AdoptCluster({cluster_.number, /*settled=*/true});
}

// Has the leader commit a write that changes nothing, and then asks it how far it has committed.
// These are a client's calls, so a leader of release 0.1 answers them too.
void Replica::SeekAdmission(Sender leader, Term term) {
  if (term <= seeking_admission_) return;
  seeking_admission_ = term;
  const Duration patience = kAdmissionPatience * options_.election_timeout;
  const auto finish = [this, leader, term,
                       incarnation = node_.incarnation()](const absl::StatusOr<MsgBuf>& answer) {
    if (seeking_admission_ == term) seeking_admission_ = 0;
    if (!answer.ok() || node_.admitted() || node_.incarnation() != incarnation) return;
    apps::ByteReader reader(answer->text());
    const NodeStatus status = ReadNodeStatus(reader);
    // The node led in this term before the write and after it, so the entry is of this term.
    if (!reader.ok() || status.role != Role::kLeader || status.term != term ||
        status.cluster.number != leader.cluster.number || !CheckCluster(status.cluster).ok()) {
      return;
    }
    AdoptCluster(status.cluster);
    node_.Admit(leader.id, {term, status.commit});
    StepSoon();
  };
  Session& session = peers_->session(leader.id);
  // This write changes nothing: no session has the id zero, so the store answers that it has
  // expired.
  session.Call(kWrite, session.Copy(Encode(Command{.verb = Verb::kDelete})), {.timeout = patience},
               [&session, patience, finish](const absl::StatusOr<MsgBuf>& answer) {
                 if (!answer.ok() || apps::ByteReader(answer->text()).UpTo(Outcome::kBusy) !=
                                         Outcome::kSessionExpired) {
                   return finish(absl::UnavailableError("nothing was committed"));
                 }
                 session.Call(kStatus, {}, {.timeout = patience}, finish);
               });
}

void Replica::ReportMembership() {
  const bool empty = node_.log().last_index() == 0;
  std::string_view line;
  if (node_.needs_consent()) {
    line = empty ? "every node is empty; to start a new cluster, restart any with --bootstrap"
                 : "most nodes have lost their data, so this one may lack acknowledged writes; to "
                   "go on without those, restart it with --accept-loss";
  } else if (node_.standing() == Standing::kVoter) {
    if (reported_membership_.empty() || !stored_as_voter_) return;
    line = "this node is up to date, and votes";
  } else if (node_.admitted()) {
    line = "this node is catching up from the leader";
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
