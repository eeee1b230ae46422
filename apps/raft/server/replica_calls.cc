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

void Refuse(Request request) {
  std::move(request).Fail(absl::InvalidArgumentError("the request is malformed"));
}

void TurnAwayForDisk(Request request) {
  std::move(request).Fail(absl::UnavailableError("this node is waiting for its disk"));
}

void TurnAwayUntilAdmitted(Request request) {
  std::move(request).Fail(absl::UnavailableError("this node has yet to be admitted"));
}

bool ComesFromEmptyLog(const VoteRequest& request) { return request.last.index == 0; }
bool ComesFromEmptyLog(const auto& /*from_leader*/) { return false; }

}  // namespace

void Replica::HandleCalls() {
  // The handlers keep this object alive for as long as anything of the endpoint's can call it.
  const auto handle = [this](MethodId method, auto handler) {
    endpoint_->Handle(method, [self = shared_from_this(), handler](Request request) {
      if (!self->failure_.ok()) return std::move(request).Fail(self->failure_);
      handler(std::move(request));
      self->StepSoon();
    });
  };
  const auto handle_clients = [&](MethodId anywhere, MethodId in_cluster, auto handler) {
    handle(anywhere, [handler](Request request) {
      const size_t bytes = request.text().size();
      handler(std::move(request), bytes);
    });
    handle(in_cluster, [this, handler](Request request) {
      const std::string_view text = request.text();
      if (text.size() < sizeof(cluster_.number)) return Refuse(std::move(request));
      const size_t bytes = text.size() - sizeof(cluster_.number);
      if (apps::LoadField<uint64_t>(&text[bytes]) != cluster_.number)
        return ClientDesk::TurnAway(std::move(request));
      handler(std::move(request), bytes);
    });
  };
  handle_clients(kWrite, kWriteInCluster,
                 [this](Request request, size_t bytes) { OnWrite(std::move(request), bytes); });
  handle_clients(kRead, kReadInCluster, [this](Request request, size_t bytes) {
    desk_.OnRead(std::move(request), bytes);
  });
  handle(kStatus, [this](Request request) { std::move(request).Reply(peers_->Encode(status())); });

  const auto handle_peers = [&](MethodId method, auto read, auto member) {
    handle(method, [this, read, member](Request request) {
      // Even heartbeats fail, so that a leader sends nothing more, as to a node that is down.
      if (DiskIsStalled()) return TurnAwayForDisk(std::move(request));
      apps::ByteReader reader(request.text());
      const Envelope envelope = ReadEnvelope(reader);
      const auto message = read(reader, envelope.from);
      const Sender sender = {envelope.from, ReadClusterId(reader)};
      if (!reader.ok()) return Refuse(std::move(request));
      absl::Status status = peers_->Check(envelope, sender.cluster);
      if (status.ok()) status = CheckCluster(sender.cluster, ComesFromEmptyLog(message));
      if (status.ok()) return (this->*member)(std::move(request), message, sender);
      std::move(request).Fail(status);
    });
  };
  handle_peers(kVote, ReadVoteRequest, &Replica::OnVote);
  handle_peers(
      kAppend,
      [this](apps::ByteReader& reader, NodeId from) {
        return ReadAppendRequest(reader, from, received_entries_);
      },
      &Replica::OnAppend);
  handle_peers(
      kInstall, [](apps::ByteReader& reader, NodeId) { return ReadSnapshotPiece(reader); },
      &Replica::OnInstall);
}

void Replica::OnWrite(Request request, size_t command_bytes) {
  const bool idle = AllIsCommitted();
  desk_.OnWrite(std::move(request), command_bytes, DiskIsBehind());
  // Without a disk, a lone write is sent at once. With one it waits for the batch, or it would take
  // a sync to itself and the rest of the poll's writes would wait for the next.
  if (idle && storage_ == nullptr) node_.Flush();
}

void Replica::Reply(Request request, MsgBuf reply, bool once_durable) {
  if (!once_durable) return std::move(request).Reply(std::move(reply));
  WhenDurable([request = std::move(request), reply = std::move(reply)]() mutable {
    std::move(request).Reply(std::move(reply));
  });
}

void Replica::AskForVote(NodeId voter, const VoteRequest& request) {
  auto ask = [this, voter, request] {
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
  if (reply && reply->term == holders_term_ && reply->stored_cluster == cluster_.number)
    cluster_holders_.set(ticket.follower);
  if (reply && reply->memory_limit != 0) desk_.SetMemoryLimit(ticket.follower, reply->memory_limit);
  // Apply at once if no later reply could add to the batch. Not for a lost call, which commits
  // nothing and may come from a destructor.
  if (reply && AllIsCommitted() && failure_.ok()) Apply();
  StepSoon();
}

void Replica::OnAppend(Request request, const AppendRequest& append, Sender sender) {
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
  const SnapshotPiece piece = {ticket.term, ticket.generation,       snapshot->position, number,
                               count,       snapshot->pieces[number]};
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
  if (!node_.OnSnapshot(position)) return;
  machine_.Restore(position, std::move(received.store));
  unsynced_ = true;
  if (storage_ != nullptr) {
    storage_->Install(std::make_shared<const Snapshot>(std::move(received.snapshot)), node_.vote(),
                      node_.log());
  }
  ++snapshots_installed_;
  options_.on_event(absl::StrCat("received a snapshot up to index ", position.index));
}

}  // namespace flit::raft
