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
  handle(kWrite, [this](Request request) {
    const bool idle = AllIsCommitted();
    desk_.OnWrite(std::move(request), DiskIsBehind());
    // A lone write does not wait for a batch to form. With a disk it would take a sync to itself,
    // and the rest of its poll would wait for the next.
    if (idle && storage_ == nullptr) node_.Flush();
  });
  handle(kRead, [this](Request request) { desk_.OnRead(std::move(request)); });
  handle(kStatus, [this](Request request) { std::move(request).Reply(peers_->Encode(status())); });

  const auto handle_peers = [&](MethodId method, auto member) {
    handle(method, [this, member](Request request) {
      // Even heartbeats fail, so that a leader sends nothing more, as to a node that is down.
      if (DiskIsStalled()) return TurnAwayForDisk(std::move(request));
      apps::ByteReader reader(request.text());
      const absl::StatusOr<NodeId> from = peers_->Open(reader);
      if (!from.ok()) return std::move(request).Fail(from.status());
      (this->*member)(std::move(request), reader, *from);
    });
  };
  handle_peers(kVote, &Replica::OnVote);
  handle_peers(kAppend, &Replica::OnAppend);
  handle_peers(kInstall, &Replica::OnInstall);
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

void Replica::OnVote(Request request, apps::ByteReader& reader, NodeId from) {
  const VoteRequest asked = ReadVoteRequest(reader, from);
  if (!reader.ok()) return Refuse(std::move(request));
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
  // No later answer could join these. A lost call commits nothing, and may come from a destructor.
  if (reply && AllIsCommitted() && failure_.ok()) Apply();
  StepSoon();
}

void Replica::OnAppend(Request request, apps::ByteReader& reader, NodeId from) {
  const AppendRequest append = ReadAppendRequest(reader, from, received_entries_);
  if (!reader.ok()) return Refuse(std::move(request));
  if (!append.entries.empty() && SnapshotIsBehind()) return TurnAwayForDisk(std::move(request));
  const AppendReply reply = node_.OnAppend(append);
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

void Replica::OnInstall(Request request, apps::ByteReader& reader, NodeId from) {
  const SnapshotPiece piece = ReadSnapshotPiece(reader);
  if (!reader.ok()) return Refuse(std::move(request));
  const bool heeded = node_.Heed(piece.term, from);
  if (const absl::Status status = heeded ? receiver_.Add(piece) : absl::OkStatus(); !status.ok()) {
    return std::move(request).Fail(status);
  }
  const bool whole = heeded && piece.number + 1 == piece.count;
  if (whole) Install(receiver_.Take());
  Reply(std::move(request),
        peers_->Encode(AppendReply{node_.term(), heeded, whole ? piece.position.index : 0}), whole);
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
