// The Raft server.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/server/client_desk.h"
#include "flit/apps/raft/server/listings.h"
#include "flit/apps/raft/server/peers.h"
#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/server/snapshot_receiver.h"
#include "flit/apps/raft/server/watches.h"
#include "flit/apps/raft/storage/storage.h"

namespace flit::raft {

// One node of the store: joins a Node to an endpoint, a disk and the state machine. replica.cc has
// its life and its steps, replica_clients.cc what clients ask of it, replica_calls.cc what passes
// between nodes, replica_membership.cc how it comes to belong to a cluster and to leave it, and
// replica_bounds.cc what keeps its memory and its files from growing.
class Replica final : private Effects, public std::enable_shared_from_this<Replica> {
 public:
  using NewBackground = std::function<std::unique_ptr<apps::Background>()>;

  static absl::Status Check(const ReplicaOptions& options);

  // Recovers from `directory`, or with null keeps everything in memory. A torn tail is repaired.
  // Other damage, or another node's directory, is refused and left as it is. So is a single node
  // that is empty and may not bootstrap. Blocks.
  static absl::StatusOr<std::shared_ptr<Replica>> Open(ReplicaOptions options,
                                                       std::unique_ptr<Directory> directory);

  // Once, on the endpoint's thread. The endpoint must stay in place, and keeps this object alive.
  // Without `new_background`, the disk gets two threads: the log's, and then the snapshots'.
  void Serve(Endpoint& endpoint, const NewBackground& new_background = {});

  // Call on that thread before the endpoint shuts down. It ends the streams, and a leader hands
  // over. Then wait a while for HasRetired.
  void Retire();
  bool HasRetired() const;

  // Once the endpoint is gone: records that the node stopped cleanly. Blocks.
  absl::Status Close() { return storage_ == nullptr ? absl::OkStatus() : storage_->Close(); }

  // On that thread, or once the endpoint is gone.
  NodeStatus status() const;
  const Node& node() const { return node_; }
  size_t watches() const { return watches_.size(); }
  size_t footprint() const { return machine_.store().footprint(); }
  SyncTimes sync_times() const {
    return storage_ == nullptr ? SyncTimes() : storage_->sync_times();
  }

 private:
  Replica(ReplicaOptions options, Identity identity, Recovered& recovered);

  void SaveVote(Vote vote) override;
  void SaveStanding(Standing /*standing*/) override { SaveMembership(); }
  void SaveEntry(Index index, EntryView entry) override;
  void AskForVote(NodeId voter, const VoteRequest& request) override;
  void SendAppend(const AppendRequest& request, const Ticket& ticket) override;
  void SendSnapshot(const Ticket& ticket) override;

  struct Sender {
    NodeId id;
    ClusterId cluster;
  };

  MethodDefinition Method(MethodId id, const char* name, Handler handler);
  std::vector<MethodDefinition> ClientMethods();
  std::optional<std::string_view> IfForThisCluster(std::string_view request) const;
  void OnWrite(Request request, size_t command_bytes);
  void OnChangeMember(Request request, size_t bytes);
  Task<> OnStream(ServerStream stream);

  std::vector<MethodDefinition> PeerMethods();
  absl::Status Recognise(const Envelope& envelope, ClusterId senders, bool sender_is_empty,
                         const std::optional<Introduction>& introduction);
  void OnVote(Request request, const VoteRequest& asked, Sender sender);
  void OnAppend(Request request, const AppendRequest& append, Sender sender);
  void OnInstall(Request request, const SnapshotPiece& piece, Sender sender);
  void Install(SnapshotReceiver::Received received);
  void SendPiece(const Ticket& ticket, const std::shared_ptr<const Snapshot>& snapshot,
                 uint32_t number);
  void OnAppendOutcome(const Ticket& ticket, const std::optional<AppendReply>& reply);
  void Reply(Request request, MsgBuf reply, bool once_durable);
  void WhenDurable(Function<void()> task);

  void SaveMembership();
  absl::Status CheckCluster(ClusterId senders, bool sender_is_empty = false) const;
  void AdoptCluster(ClusterId leaders);
  void LeadCluster();
  uint64_t StoredCluster() const { return unsaved_memberships_ == 0 ? cluster_.number : 0; }
  void SeekAdmission(Sender leader, Term term);
  void TakeIdentity(Identity identity);
  // The latest that is known to be committed.
  const Roster& known_roster() const;
  bool is_removed() const { return known_roster().HasRemoved(identity_.id); }
  void WatchRoster();
  void ReportMembership();

  void Tick();
  bool AllIsCommitted() const { return node_.commit() == node_.log().last_index(); }
  // Schedules one step for the end of the poll, so that the work from all its packets goes out in
  // one batch.
  void StepSoon();
  void Step();
  void Sync();
  bool Apply();
  void ReportLeader();
  void Fail(const absl::Status& status);

  void Compact();
  size_t KeptBytes() const;
  bool SnapshotIsBehind() const;
  bool DiskIsBehind() const;
  bool DiskIsStalled() const;
  void WatchDisk();

  const ReplicaOptions options_;
  Identity identity_;
  Node node_;
  StateMachine machine_;
  ClientDesk desk_;
  Listings listings_;
  Watches watches_;
  SnapshotReceiver receiver_;
  std::vector<EntryView> received_entries_;

  ClusterId cluster_;
  bool was_introduced_;
  bool identity_is_durable_ = true;
  size_t unsaved_memberships_ = 0;
  bool stored_as_voter_;
  std::set<NodeId> cluster_holders_;  // The nodes known to have stored the cluster's id.
  Term holders_term_ = 0;             // The term in which the leader learned that.
  Term seeking_admission_ = 0;        // The term of the leader that is being asked.
  std::string reported_membership_;
  Roster heard_roster_;  // Another node has said that it is committed.
  std::string heard_leader_;
  uint64_t leaderless_ticks_ = 0;
  Index reported_roster_ = 0;

  Endpoint* endpoint_ = nullptr;
  std::optional<Peers> peers_;
  bool step_due_ = false;
  bool retiring_ = false;
  bool awaits_successor_ = false;
  bool unsynced_ = false;
  bool compacting_ = false;
  const Index recovered_index_;    // The log's last index when the node started.
  std::optional<Index> prepared_;  // The index of the snapshot that is being written.
  uint64_t snapshot_behind_ticks_ = 0;
  bool reported_stall_ = false;
  uint64_t snapshots_installed_ = 0;
  std::pair<Term, NodeId> reported_ = {0, kNobody};
  absl::Status failure_;

  bool durable_ = false;
  std::unique_ptr<Storage> storage_;  // Null for a node that is only in memory.
};

}  // namespace flit::raft
