// The Raft algorithm, with no I/O and no clock.
#pragma once

#include <deque>
#include <optional>
#include <random>
#include <vector>

#include "flit/apps/raft/core/ballots.h"
#include "flit/apps/raft/core/follower.h"
#include "flit/apps/raft/core/log.h"
#include "flit/apps/raft/core/types.h"

namespace flit::raft {

// The I/O that a Node asks for. No method may call back into the node before it returns.
class Effects {
 public:
  virtual ~Effects() = default;

  // These become durable in order. An entry replaces those at and after its index.
  virtual void SaveVote(Vote vote) = 0;
  virtual void SaveStanding(Standing standing) = 0;
  virtual void SaveEntry(Index index, EntryView entry) = 0;

  // Unless it is a pre-vote, it may leave only once all that was saved is durable.
  virtual void AskForVote(NodeId voter, const VoteRequest& request) = 0;
  // Each is followed by one OnAppendReply or OnLost, unless the ticket is no longer current.
  virtual void SendAppend(const AppendRequest& request, const Ticket& ticket) = 0;
  virtual void SendSnapshot(const Ticket& ticket) = 0;
};

struct NodeOptions {
  NodeId id = 0;
  uint64_t seed = 0;
  // A leader sends heartbeats at every tick. An election starts after one to two times this many.
  uint32_t election_ticks = 10;
  // A node whose files say that it is the only voter, but are empty or a copy, may by now have
  // peers. It gives their leader this long to call.
  uint32_t listen_ticks = 50;
  // One request takes entries until it has this much.
  size_t batch_bytes = 256 << 10;
  // As it was last saved.
  Standing standing = Standing::kVoter;
  // Lets this node found a cluster, if every node's log is empty.
  bool bootstrap = false;
  // Lets this node become the next leader even if a majority have lost their logs.
  bool accept_loss = false;
};

// A read may be answered once the leader's round and applied index have reached these.
struct ReadPoint {
  uint64_t round = 0;
  Index index = 0;
};

// One member of a Raft group. It is deterministic: ticks and messages come in as calls, and
// all that it does goes out through Effects. Messages may be lost, repeated and reordered.
// election.cc, leading.cc, following.cc, catching_up.cc and changing.cc each hold that part.
class Node {
 public:
  // `log` starts from the snapshot that the state machine was restored from.
  Node(const NodeOptions& options, Vote vote, Log log, Effects& effects);

  NodeId id() const { return options_.id; }
  Role role() const { return role_; }
  Vote vote() const { return vote_; }
  Term term() const { return vote_.term; }
  NodeId leader() const { return leader_; }
  Index commit() const { return commit_; }
  const Log& log() const { return log_; }
  const Roster& roster() const { return log_.roster(); }
  const Roster& committed_roster() const { return log_.RosterAt(commit_); }
  Standing standing() const { return standing_; }
  uint64_t incarnation() const { return incarnation_; }
  // Whether it may answer a leader. See catching_up.cc.
  bool admitted() const { return standing_ == Standing::kVoter || goal_.has_value(); }
  // Every node would vote for this one, but a majority are empty and `accept_loss` is not set.
  bool needs_consent() const { return needs_consent_; }

  // For a node with an empty log, which a cluster has called by this id.
  void Renumber(NodeId id);
  void ForgoBootstrap() { options_.bootstrap = false; }

  void Tick();
  // Called in place of a tick when the node cannot work, as with a stalled disk. It stops leading
  // or campaigning.
  void StandAside();

  // Call the first when a sync begins that covers all saved so far, and the second when one ends.
  void OnSyncStarted() { syncing_.push_back(log_.last_index()); }
  void OnSyncDone();

  // Forgets the oldest entries, none past `applied`, until the log takes at most `keep_bytes`. A
  // leader keeps up to `most_bytes` for followers that are catching up, and past `wanted_after`.
  void Compact(Index applied, size_t keep_bytes, size_t most_bytes,
               Index wanted_after = UINT64_MAX);

  // A real vote that is granted may be sent only once all that was saved is durable.
  VoteReply OnVoteRequest(const VoteRequest& request);
  void OnVoteReply(NodeId voter, const VoteRequest& request, const VoteReply& reply);

  // The only voter must store any change of that, so no other node can lead in its term or a later
  // one, nor in any term a node that it has never known. If one does, this node runs on old files,
  // and may have committed other entries.
  bool HasDivergedFrom(NodeId leader, Term leaders) const {
    return (leaders >= term() || leader >= roster().next_id) && standing_ == Standing::kVoter &&
           roster().IsOnlyVoter(id());
  }
  // Call before OnAppend. False: the request must go unanswered, as if this node were down.
  bool MayAnswer(const AppendRequest& request);
  // `leader` has committed up to `goal`, which includes an entry made during this incarnation.
  void Admit(NodeId leader, Position goal);

  // An acceptance of entries may be sent only once all that was saved is durable.
  AppendReply OnAppend(const AppendRequest& request);
  AppendReply AnswerAppend(bool accepted, Index index) const;
  // Notes that `leader` has been heard from. False if its term is over.
  bool Heed(Term term, NodeId leader);
  // For a whole snapshot, from a leader that was just heeded. True: the log now starts from it, and
  // the caller must restore and save it. Either way, accept up to its index once all is durable.
  bool OnSnapshot(Position position, std::optional<Roster> roster = {});

  // The rest is for a leader. What these two start leaves with the next Flush, so that it is
  // batched.
  Index Propose(std::string_view command);
  ReadPoint StartRead();
  // The latest round in which a quorum still followed this leader.
  uint64_t ConfirmedRound() const;

  // Whether the latest roster is committed, and so is an entry of this term.
  bool MayChangeRoster() const;
  // `next` may differ from roster() by one voter at most.
  void ProposeRoster(Roster next);
  // Whether a quorum of the voters that stay in `next` seems to be up.
  bool WouldHaveQuorum(const Roster& next) const;
  // Makes way for the follower that is best placed, if there is one. Propose nothing meanwhile.
  // After an election timeout it gives up.
  void HandOver();
  bool is_handing_over() const { return role_ == Role::kLeader && successor_ != kNobody; }
  std::span<const Follower> followers() const { return followers_; }
  bool IsUp(const Follower& follower) const;

  // These do nothing for a node that no longer leads.
  void Flush();
  void OnAppendReply(const Ticket& ticket, const AppendReply& reply);
  void OnLost(const Ticket& ticket);
  // Says where the snapshot that SendSnapshot asked for ends.
  void OnSnapshotTaken(const Ticket& ticket, Index index);
  bool IsCurrent(const Ticket& ticket);

 private:
  template <typename Value>
  uint64_t ReachedByQuorum(uint64_t own, Value Follower::* member) const;

  void SetVote(Vote vote);
  void RestartElectionTimer();
  void BecomeFollower(Term term, NodeId leader);
  void Campaign(Role role);
  VoteRequest OwnVoteRequest() const;
  void AskForVotes();
  VoteReply Answer(bool granted) const;
  void CountVote(NodeId voter, const VoteReply& reply);
  bool WonEveryVote();

  void SetStanding(Standing standing);
  void NoteFoundingVote(Position candidates_last);
  void CheckCaughtUp();

  void BecomeLeader();
  void TickAsLeader();
  Follower* FollowerOf(const Ticket& ticket);
  void Replicate(Follower& follower);
  void SendHeartbeat(Follower& follower);
  void AdvanceCommit();
  Index NeededByFollowersAfter() const;

  void FollowRoster(Index first_to_send);
  void AdvanceRoster();
  bool HasCaughtUp(Follower& joiner);
  bool MaySucceed(const Follower& follower) const;

  Index HintBefore(Index conflict) const;
  void Append(EntryView entry);
  void ForgetDurabilityAfter(Index index);

  NodeOptions options_;
  Effects& effects_;
  std::mt19937_64 random_;

  Vote vote_;
  Log log_;
  Index commit_;
  Index durable_;              // Up to here, the log in memory is the one on disk.
  std::deque<Index> syncing_;  // What `durable_` will be after each sync that is under way.

  Role role_ = Role::kFollower;
  NodeId leader_ = kNobody;
  uint32_t ticks_ = 0;  // Since the leader was heard, a campaign began or a quorum was checked.
  uint32_t election_due_ = 0;
  Ballots ballots_;
  Ballots pre_ballots_;  // The pre-votes that began this candidacy.
  bool accepts_loss_;
  bool needs_consent_ = false;

  Standing standing_;
  uint64_t incarnation_;
  std::optional<Position> goal_;  // Set on admission. Once the log reaches it, the node is a voter.
  bool elected_its_leader_ = false;

  std::vector<Follower> followers_;  // The roster's other members.
  NodeId quorum_ = 1;                // The roster's, while this node leads.
  NodeId successor_ = kNobody;
  bool told_successor_ = false;
  uint64_t ticks_since_handover_ = 0;
  Index term_start_ = 0;
  uint64_t round_ = 0;
  std::vector<EntryView> batch_;
};

}  // namespace flit::raft
