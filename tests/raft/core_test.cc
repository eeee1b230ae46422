// The Raft algorithm, driven one message at a time.

#include <deque>
#include <optional>

#include "flit/apps/raft/core/node.h"
#include "gmock/gmock.h"

namespace flit::raft {
namespace {

using ::testing::ElementsAre;

// Nodes with perfect disks, whose messages wait until the test delivers them.
class Core : public ::testing::Test {
 protected:
  struct Message {
    NodeId to = 0;
    std::optional<VoteRequest> vote = {};
    AppendRequest append = {};
    std::vector<Entry> entries = {};
    Ticket ticket = {};
    bool snapshot = false;
  };

  struct Host final : Effects {
    void SaveVote(Vote /*vote*/) override {}
    void SaveStanding(Standing /*standing*/) override {}
    void SaveEntry(Index /*index*/, EntryView /*entry*/) override {}
    void AskForVote(NodeId voter, const VoteRequest& request) override {
      outbox.push_back({voter, request});
    }
    void SendAppend(const AppendRequest& request, const Ticket& ticket) override {
      outbox.push_back({.to = ticket.follower, .append = request, .ticket = ticket});
      for (const EntryView& entry : request.entries)
        outbox.back().entries.push_back({entry.term, std::string(entry.command)});
    }
    void SendSnapshot(const Ticket& ticket) override {
      outbox.push_back({.to = ticket.follower, .ticket = ticket, .snapshot = true});
    }

    std::optional<Node> node;
    std::deque<Message> outbox;
  };

  void Boot(NodeId nodes, NodeId spares = 0) {
    founders_ = nodes;
    members_.resize(nodes + spares);
    for (NodeId id = 0; id < nodes + spares; ++id) Start(id, {}, Log());
  }
  void Start(NodeId id, Vote vote, Log log, Standing standing = Standing::kVoter) {
    log.SetFirstRoster(Roster::Of(std::vector<std::string>(founders_)));
    // One entry to a request.
    const NodeOptions options = {
        .id = id, .seed = ++starts_, .batch_bytes = 1, .standing = standing};
    members_[id].node.emplace(options, vote, std::move(log), members_[id]);
    members_[id].outbox.clear();
  }
  void Restart(NodeId id) { Start(id, node(id).vote(), Log(node(id).log()), node(id).standing()); }
  void Wipe(NodeId id) { Start(id, {}, Log(), Standing::kEmpty); }
  Node& node(NodeId id) { return *members_[id].node; }

  void Flush(NodeId id) {
    node(id).OnSyncStarted();
    node(id).OnSyncDone();
    node(id).Flush();
  }

  void Deliver(NodeId from, Message message) {
    Node& to = node(message.to);
    if (message.vote)
      return node(from).OnVoteReply(message.to, *message.vote, to.OnVoteRequest(*message.vote));
    if (message.snapshot) {
      const Position position = node(from).log().PositionOf(node(from).commit());
      ASSERT_TRUE(to.Heed(message.ticket.term, from));
      to.OnSnapshot(position);
      return node(from).OnAppendReply(message.ticket, {to.term(), true, position.index});
    }
    std::vector<EntryView> views;
    views.reserve(message.entries.size());
    for (const Entry& entry : message.entries) views.push_back({entry.term, entry.command});
    message.append.entries = views;
    if (!to.MayAnswer(message.append)) return node(from).OnLost(message.ticket);
    const AppendReply reply = to.OnAppend(message.append);
    Flush(message.to);
    node(from).OnAppendReply(message.ticket, reply);
  }

  // Until `from` has no more to say. What goes elsewhere, or would add an entry past `most`, is
  // lost.
  void Talk(NodeId from, const std::vector<NodeId>& reached, Index most = UINT64_MAX) {
    for (Flush(from); !members_[from].outbox.empty(); Flush(from)) {
      const Message message = members_[from].outbox.front();
      members_[from].outbox.pop_front();
      if (std::ranges::count(reached, message.to) > 0 &&
          (message.entries.empty() || message.append.previous.index < most ||
           !node(message.to).log().Has(message.append.previous))) {
        Deliver(from, message);
      } else if (!message.vote) {
        node(from).OnLost(message.ticket);
      }
    }
  }

  // Whether it wins within a few timeouts. It sends no entries.
  bool Elect(NodeId id, const std::vector<NodeId>& voters) {
    for (const NodeId voter : voters) Restart(voter);  // So that none still waits for a leader.
    for (int tick = 0; tick < 100 && node(id).role() != Role::kLeader; ++tick) {
      node(id).Tick();
      Talk(id, voters, 0);
    }
    return node(id).role() == Role::kLeader;
  }

  void Replicate(NodeId leader, const std::vector<NodeId>& reached, Index most = UINT64_MAX) {
    for (int beat = 0; beat < 2; ++beat) {
      node(leader).Tick();
      Talk(leader, reached, most);
    }
  }

  std::vector<Term> Terms(NodeId id) {
    std::vector<Term> terms;
    const Log& log = node(id).log();
    for (Index index = log.base().index + 1; index <= log.last_index(); ++index)
      terms.push_back(log[index].term);
    return terms;
  }

  // Steps (a) to (c) of Figure 8 in the Raft paper, whose S1 to S5 are nodes 0 to 4.
  void ReachFigure8C() {
    Boot(5);
    ASSERT_TRUE(Elect(0, {1, 2, 3, 4}));
    Replicate(0, {1, 2, 3, 4});
    Restart(0);
    ASSERT_TRUE(Elect(0, {1, 2, 3, 4}));
    Replicate(0, {1});
    Restart(0);
    ASSERT_TRUE(Elect(4, {2, 3}));
    Restart(4);
    ASSERT_TRUE(Elect(0, {1, 2}));
    Replicate(0, {1, 2}, /*most=*/2);
    ASSERT_THAT(Terms(0), ElementsAre(1, 2, 4));
    ASSERT_THAT(Terms(1), ElementsAre(1, 2));
    ASSERT_THAT(Terms(2), ElementsAre(1, 2));
    ASSERT_THAT(Terms(4), ElementsAre(1, 3));
  }

  std::deque<Host> members_;
  NodeId founders_ = 0;
  uint64_t starts_ = 0;
};

TEST_F(Core, Figure8AnOldTermsEntryOnAMajorityIsNotCommittedAndMayBeReplaced) {
  ReachFigure8C();
  // Node 1 got entry 2 in an earlier term, so the leader has yet to learn that it has it.
  node(0).OnAppendReply({.follower = 1, .term = 4}, {4, true, 2});
  EXPECT_LT(node(0).commit(), 2);
  Restart(0);
  ASSERT_TRUE(Elect(4, {1, 2, 3}));
  Replicate(4, {0, 1, 2, 3});
  for (NodeId id = 0; id < 5; ++id) EXPECT_THAT(Terms(id), ElementsAre(1, 3, 5));
}

TEST_F(Core, Figure8ItIsCommittedBeneathOneOfTheLeadersOwnTerm) {
  ReachFigure8C();
  Replicate(0, {1, 2});
  EXPECT_EQ(node(0).commit(), 3);
  Restart(0);
  EXPECT_FALSE(Elect(4, {0, 1, 2, 3}));
}

TEST_F(Core, AFollowerBehindTheSnapshotCatchesUpAndOldRequestsAreThenHarmless) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  for (int i = 0; i < 5; ++i) node(0).Propose("x");
  Flush(0);
  const std::deque<Message> old = members_[0].outbox;
  Replicate(0, {1});
  node(0).Compact(node(0).commit(), 0, 0);
  ASSERT_EQ(node(0).log().base().index, 6);

  Replicate(0, {1, 2});
  EXPECT_EQ(node(2).log().base().index, 6);
  node(0).Propose("y");
  Replicate(0, {2});
  for (const Message& message : old) {
    if (message.to == 2) Deliver(0, message);
  }
  EXPECT_FALSE(node(2).OnSnapshot({1, 4}));
  EXPECT_EQ(node(2).commit(), 7);
  EXPECT_EQ(node(2).log().last_index(), 7);
  EXPECT_EQ(node(2).log()[7].command, "y");
  Restart(2);
  EXPECT_EQ(node(2).commit(), 6);
}

TEST_F(Core, ANodeThatWasCutOffDoesNotDisturbTheLeader) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  for (int tick = 0; tick < 100; ++tick) {
    Replicate(0, {1});
    node(2).Tick();
    Talk(2, tick < 50 ? std::vector<NodeId>() : std::vector<NodeId>{0, 1});
  }
  EXPECT_EQ(node(2).role(), Role::kPreCandidate);
  EXPECT_EQ(node(2).term(), 1);
  EXPECT_EQ(node(0).role(), Role::kLeader);
}

TEST_F(Core, ALeaderWithoutAQuorumConfirmsNoReadAndStepsDown) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  node(0).Tick();
  const ReadPoint read = node(0).StartRead();
  Deliver(0, members_[0].outbox.front());  // It left before the read came.
  EXPECT_LT(node(0).ConfirmedRound(), read.round);
  Talk(0, {1});
  EXPECT_GE(node(0).ConfirmedRound(), read.round);

  const ReadPoint later = node(0).StartRead();
  for (int tick = 0; tick < 40 && node(0).role() == Role::kLeader; ++tick) {
    EXPECT_LT(node(0).ConfirmedRound(), later.round);
    node(0).Tick();
    Talk(0, {});
  }
  EXPECT_EQ(node(0).role(), Role::kFollower);
}

TEST_F(Core, EntriesArePipelinedAndTheLeadersOwnCopyCountsOnlyOnceSynced) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1});
  for (int i = 0; i < 10; ++i) node(0).Propose("x");
  node(0).Flush();
  ASSERT_EQ(members_[0].outbox.size(), 10);
  for (const Message& message : members_[0].outbox) Deliver(0, message);
  EXPECT_EQ(node(0).commit(), 1);
  Flush(0);
  EXPECT_EQ(node(0).commit(), 11);
}

TEST_F(Core, ASyncOfEntriesThatWereThenReplacedDoesNotCount) {
  Boot(3);
  const std::array<EntryView, 2> first = {{{1, "a"}, {1, "b"}}};
  const std::array<EntryView, 1> second = {{{2, "c"}}};
  node(0).OnAppend({1, 1, {}, 0, first});
  node(0).OnSyncStarted();
  node(0).OnAppend({2, 2, {1, 1}, 0, second});
  node(0).OnSyncDone();
  EXPECT_EQ(node(0).OnAppend({2, 2, {2, 2}, 0, {}}).index, 1);
}

TEST_F(Core, AnAdmittedNodeCountsForNothingUntilItHasStoredItsGoal) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  Wipe(2);
  node(0).Propose("x");
  Replicate(0, {1, 2});
  EXPECT_EQ(node(2).log().last_index(), 0);

  node(2).Admit(0, {1, 2});
  const ReadPoint read = node(0).StartRead();
  for (int tick = 0; tick < 40 && node(0).role() == Role::kLeader; ++tick) {
    node(0).Tick();
    for (const Message& message : std::exchange(members_[0].outbox, {})) {
      if (message.to == 2 && message.entries.empty()) Deliver(0, message);
    }
    EXPECT_LT(node(0).ConfirmedRound(), read.round);
  }
  EXPECT_EQ(node(2).leader(), 0);
  EXPECT_EQ(node(0).role(), Role::kFollower);
  EXPECT_EQ(node(2).standing(), Standing::kEmpty);
}

TEST_F(Core, ANodeThatHasCaughtUpCannotVoteAgainInTheLeadersTerm) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {2}));
  Replicate(0, {1, 2});
  Wipe(2);
  node(0).Propose("x");
  Replicate(0, {1});
  node(2).Admit(0, {1, 2});
  Replicate(0, {1, 2});
  ASSERT_EQ(node(2).standing(), Standing::kVoter);
  EXPECT_FALSE(node(2).OnVoteRequest({1, 1, {1, 2}}).granted);
  EXPECT_TRUE(node(2).OnVoteRequest({2, 1, {1, 2}}).granted);
}

TEST_F(Core, AnEmptyNodesVoteCountsOnlyWithEveryOtherAndOnlyIfItPredatesTheCandidacy) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  Restart(0);
  Wipe(2);
  EXPECT_FALSE(Elect(0, {2}));

  Start(1, node(1).vote(), Log(node(1).log()), Standing::kUnsure);
  const auto ask_once = [&] {
    for (const Message& message : std::exchange(members_[0].outbox, {})) Deliver(0, message);
  };
  node(0).Tick();
  ask_once();
  ASSERT_EQ(node(0).role(), Role::kCandidate);
  Wipe(2);
  ask_once();
  EXPECT_EQ(node(0).role(), Role::kCandidate);

  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  EXPECT_EQ(node(1).standing(), Standing::kVoter);
  EXPECT_EQ(node(2).standing(), Standing::kVoter);
}

TEST_F(Core, AJoiningNodeCountsForNothingUntilItHasCaughtUp) {
  Boot(3, /*spares=*/1);
  ASSERT_TRUE(Elect(0, {1, 2}));
  EXPECT_FALSE(node(0).MayChangeRoster());
  Replicate(0, {1, 2});
  ASSERT_TRUE(node(0).MayChangeRoster());
  node(0).ProposeRoster(node(0).roster().Adding("new"));
  Replicate(0, {3});
  EXPECT_EQ(node(0).commit(), 1);
  EXPECT_FALSE(node(0).MayChangeRoster());
  EXPECT_FALSE(Elect(3, {1, 2}));

  Replicate(0, {1});
  EXPECT_EQ(node(0).commit(), 2);
  Replicate(0, {1, 3});
  Replicate(0, {1, 3});
  EXPECT_EQ(node(0).committed_roster().voters(), 4);
}

TEST_F(Core, AJoiningNodeThatHasAllThatIsCommittedHasCaughtUp) {
  Boot(3, /*spares=*/1);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  node(0).ProposeRoster(node(0).roster().Adding("new"));
  for (int i = 0; i < 8; ++i) Replicate(0, {1, 2});
  node(0).Propose("uncommitted");
  for (int i = 0; i < 3; ++i) Replicate(0, {3});
  EXPECT_EQ(node(0).roster().voters(), 4);
}

// Node 0 counts node 3 as a voter and needs its vote, but node 3 does not know that it may
// campaign.
TEST_F(Core, AJoiningNodeNeverBlocksTheOnlyCandidateThatCouldWin) {
  Boot(3, /*spares=*/1);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  node(0).ProposeRoster(node(0).roster().Adding("new"));
  Replicate(0, {1, 2});
  node(0).Tick();
  Talk(0, {3});
  Replicate(0, {});
  ASSERT_EQ(node(0).roster().voters(), 4);
  ASSERT_EQ(node(3).roster().voters(), 3);
  ASSERT_TRUE(Elect(1, {2}));
  Replicate(1, {3});

  Restart(0);
  EXPECT_TRUE(Elect(0, {2, 3}));
}

TEST_F(Core, ARosterThatIsReplacedInTheLogIsUndone) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  node(0).ProposeRoster(node(0).roster().Adding("new"));
  Replicate(0, {});
  ASSERT_TRUE(Elect(1, {2}));
  Replicate(1, {0, 2});
  EXPECT_EQ(node(0).roster().members.size(), 3);
}

TEST_F(Core, ALeaderThatIsLeavingHandsOverAndItsSuccessorRemovesIt) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  node(0).ProposeRoster(node(0).roster().Seating(0, Seat::kLeaving));
  Replicate(0, {1, 2});
  ASSERT_EQ(node(1).role(), Role::kCandidate);
  Talk(1, {0, 2});
  Replicate(1, {0, 2});
  EXPECT_EQ(node(0).role(), Role::kFollower);
  EXPECT_TRUE(node(1).committed_roster().HasRemoved(0));
}

// Nodes 0 and 2 commit without node 1, which still takes itself and node 0 for all the voters.
TEST_F(Core, EveryVoteOfAnOldRosterDoesNotOutweighWhatTheNextOneCommitted) {
  Boot(2, /*spares=*/1);
  ASSERT_TRUE(Elect(0, {1}));
  Replicate(0, {1});
  node(0).ProposeRoster(node(0).roster().Adding("new"));
  Replicate(0, {1});
  Replicate(0, {2});
  Replicate(0, {2});
  ASSERT_EQ(node(0).committed_roster().voters(), 3);
  Wipe(0);
  EXPECT_FALSE(Elect(1, {0}));
  EXPECT_TRUE(node(1).needs_consent());
}

// Nodes 1 and 2 commit without node 0, which alone has node 1's removal.
TEST_F(Core, EveryVoteOfAnUncommittedRosterDoesNotOutweighWhatTheOneBeforeCommitted) {
  Boot(3);
  ASSERT_TRUE(Elect(0, {1, 2}));
  Replicate(0, {1, 2});
  node(0).ProposeRoster(node(0).roster().Without(1));
  Restart(0);
  ASSERT_TRUE(Elect(1, {2}));
  Replicate(1, {2});
  ASSERT_EQ(node(1).commit(), 2);
  Wipe(2);
  EXPECT_FALSE(Elect(0, {2}));
  EXPECT_TRUE(node(0).needs_consent());
}

}  // namespace
}  // namespace flit::raft
