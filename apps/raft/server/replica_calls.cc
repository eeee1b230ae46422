// The part of Replica that sends and answers the calls between nodes.

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/server/replica.h"

namespace flit::raft {
namespace {

// In election timeouts. The answer to entries waits for a disk, and that to a snapshot's last piece
// for all of it to be written. A peer that is dead is noticed sooner, by its session.
constexpr int kShortPatience = 2;
constexpr int kAppendPatience = 25;

void TurnAwayForDisk(Request request) {
  std::move(request).Fail(absl::UnavailableError("this node is waiting for its disk"));
}

void TurnAwayUntilAdmitted(Request request) {
  std::move(request).Fail(absl::UnavailableError("this node has yet to be admitted"));
}

bool ComesFromEmptyLog(const VoteRequest& request) { return request.last.index == 0; }
bool ComesFromEmptyLog(const auto& /*from_leader*/) { return false; }

}  // namespace

std::vector<MethodDefinition> Replica::PeerMethods() {
  std::vector<MethodDefinition> methods;
  const auto add = [&](MethodId id, const char* name, auto read, auto member) {
    methods.push_back(Method(id, name, [this, id, read, member](Request&& request) {
      // Even heartbeats fail, so that a leader sends nothing more, as to a node that is down.
      if (DiskIsStalled()) return TurnAwayForDisk(std::move(request));
      apps::ByteReader reader(request.text());
      const Envelope envelope = ReadEnvelope(reader);
      const auto message = read(reader, envelope.from);
      const Sender sender = {envelope.from, ReadClusterId(reader)};
      const std::optional<Introduction> introduction = ReadIntroduction(reader);
      if (!reader.ok() || envelope.to == kNobody)
        return std::move(request).Fail(MalformedRequest());
      const absl::Status status =
          Recognise(envelope, sender.cluster, ComesFromEmptyLog(message), introduction);
      if (!status.ok()) return std::move(request).Fail(status);
      if (introduction && id == kAppend) peers_->NoteLeader(sender.id, introduction->address);
      (this->*member)(std::move(request), message, sender);
    }));
  };
  add(kVote, "raft.Vote", ReadVoteRequest, &Replica::OnVote);
  add(
      kAppend, "raft.Append",
      [this](apps::ByteReader& reader, NodeId from) {
        AppendRequest append = ReadAppendRequest(reader, from, received_entries_);
        append.hands_over &= !retiring_;
        return append;
      },
      &Replica::OnAppend);
  add(
      kInstall, "raft.Install",
      [](apps::ByteReader& reader, NodeId) { return ReadSnapshotPiece(reader); },
      &Replica::OnInstall);
  return methods;
}

void Replica::Reply(Request request, MsgBuf reply, bool once_durable) {
  if (!once_durable) return std::move(request).Reply(std::move(reply));
  WhenDurable([request = std::move(request), reply = std::move(reply)]() mutable {
    std::move(request).Reply(std::move(reply));
  });
}

void Replica::AskForVote(NodeId voter, const VoteRequest& request) {
  auto ask = [this, voter, request] {
    if (node_.roster().Find(voter) == nullptr) return;
    peers_->Call(voter, kVote, request, kShortPatience * options_.election_timeout, ReadVoteReply,
                 [this, voter, request](const std::optional<VoteReply>& reply) {
                   if (!reply || !failure_.ok()) return;
                   node_.OnVoteReply(voter, request, *reply);
                   StepSoon();
                 });
  };
  request.pre ? ask() : WhenDurable(ask);
}

void Replica::OnVote(Request request, const VoteRequest& asked, Sender /*sender*/) {
  const VoteReply reply = node_.OnVoteRequest(asked);
  Reply(std::move(request), peers_->Encode(reply), reply.granted && !asked.pre);
}

void Replica::SendAppend(const AppendRequest& request, const Ticket& ticket) {
  const int patience = request.entries.empty() ? kShortPatience : kAppendPatience;
  peers_->Call(
      ticket.follower, kAppend, request, patience * options_.election_timeout, ReadAppendReply,
      [this, ticket](const std::optional<AppendReply>& reply) { OnAppendOutcome(ticket, reply); });
}

void Replica::OnAppendOutcome(const Ticket& ticket, const std::optional<AppendReply>& reply) {
  reply ? node_.OnAppendReply(ticket, *reply) : node_.OnLost(ticket);
  if (!cluster_.settled && reply && reply->term == holders_term_ &&
      reply->stored_cluster == cluster_.number)
    cluster_holders_.insert(ticket.follower);
  if (reply && reply->memory_limit != 0) desk_.SetMemoryLimit(ticket.follower, reply->memory_limit);
  // Apply at once if no later reply could add to the batch. Not for a lost call, which commits
  // nothing and may come from a destructor.
  if (reply && AllIsCommitted() && failure_.ok()) Apply();
  StepSoon();
}

void Replica::OnAppend(Request request, const AppendRequest& append, Sender sender) {
  if (node_.HasDivergedFrom(sender.id, append.term)) [[unlikely]] {
    // It stops whether or not the disk takes the mark.
    if (storage_ != nullptr) storage_->MarkDiverged().IgnoreError();
    Fail(Diverged());
    return std::move(request).Fail(failure_);
  }
  if (!node_.MayAnswer(append)) {
    SeekAdmission(sender, append.term);
    return TurnAwayUntilAdmitted(std::move(request));
  }
  if (!append.entries.empty() && SnapshotIsBehind()) return TurnAwayForDisk(std::move(request));
  if (append.term >= node_.term()) AdoptCluster(sender.cluster);
  AppendReply reply = node_.OnAppend(append);
  reply.stored_cluster = StoredCluster();
  reply.memory_limit = options_.memory_limit;
  Reply(std::move(request), peers_->Encode(reply), reply.accepted && !append.entries.empty());
}

void Replica::SendSnapshot(const Ticket& ticket) {
  machine_.TakeSnapshot([this, ticket](const std::shared_ptr<const Snapshot>& snapshot) {
    node_.OnSnapshotTaken(ticket, snapshot->position.index);
    SendPiece(ticket, snapshot, 0);
  });
}

void Replica::SendPiece(const Ticket& ticket, const std::shared_ptr<const Snapshot>& snapshot,
                        uint32_t number) {
  if (!node_.IsCurrent(ticket)) return;
  const auto count = static_cast<uint32_t>(snapshot->pieces.size());
  const SnapshotPiece piece = {ticket.term, ticket.generation,        snapshot->position, number,
                               count,       snapshot->pieces[number], snapshot->roster};
  const bool last = number + 1 == count;
  peers_->Call(ticket.follower, kInstall, piece,
               last ? kForever : kAppendPatience * options_.election_timeout, ReadAppendReply,
               [this, ticket, snapshot, number, last](const std::optional<AppendReply>& reply) {
                 if (reply && reply->accepted && !last)
                   return SendPiece(ticket, snapshot, number + 1);
                 OnAppendOutcome(ticket, reply);
               });
}

void Replica::OnInstall(Request request, const SnapshotPiece& piece, Sender sender) {
  if (!node_.admitted()) return TurnAwayUntilAdmitted(std::move(request));
  const bool heeded = node_.Heed(piece.term, sender.id);
  if (const absl::Status status = heeded ? receiver_.Add(piece) : absl::OkStatus(); !status.ok()) {
    return std::move(request).Fail(status);
  }
  const bool whole = heeded && piece.number + 1 == piece.count;
  if (whole) Install(receiver_.Take());
  Reply(std::move(request),
        peers_->Encode(node_.AnswerAppend(heeded, whole ? piece.position.index : 0)), whole);
}

void Replica::Install(SnapshotReceiver::Received received) {
  const Position position = received.snapshot.position;
  if (!node_.OnSnapshot(position, ParseRoster(received.snapshot.roster))) return;
  machine_.Restore(received.snapshot, std::move(received.store));
  unsynced_ = true;
  if (storage_ != nullptr) {
    storage_->SetAlone(node_.roster().IsOnlyVoter(identity_.id));
    storage_->Install(std::make_shared<const Snapshot>(std::move(received.snapshot)), node_.vote(),
                      node_.log());
  }
  ++snapshots_installed_;
  options_.on_event(absl::StrCat("received a snapshot up to index ", position.index));
}

}  // namespace flit::raft
