#include "flit/tests/raft/story.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/client/client.h"
#include "flit/tests/raft/losses.h"
#include "flit/tests/raft/observer.h"
#include "flit/tests/raft/sim_cluster.h"
#include "flit/tests/sim/kernel_dice.h"

namespace flit::testing {
namespace {

using raft::NodeId;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr size_t kClients = 3;
constexpr size_t kKeys = 5;
constexpr int kUpsets = 14;
constexpr int kSpares = 2;

class Story {
 public:
  Story(uint64_t seed, Sabotage sabotage)
      : cluster_(seed, Dice(~seed).OneOf({1, 2, 3, 3, 3, 3, 3, 4, 5, 5, 5})), sabotage_(sabotage) {
    cluster_.in_memory = sabotage == Sabotage::kNone && dice_.Chance(0.1);
    cluster_.options.snapshot_bytes = dice_.Scale(8000);
    cluster_.options.kept_bytes = dice_.Scale(8000);
    cluster_.options.catch_up_bytes = dice_.Scale(100'000);
    cluster_.options.most_sessions = dice_.OneOf<size_t>({kClients - 1, 100, 100, 100});
    cluster_.options.batch_bytes = dice_.Scale(2000);
    cluster_.options.uncommitted_bytes = dice_.OneOf<size_t>({100, 1 << 20, 1 << 20});
    cluster_.options.election_timeout = milliseconds(dice_.OneOf({60, 100, 200}));
    cluster_.slowest_job = milliseconds(dice_.OneOf({1, 10, 100}));
    for (SimCluster::Member& member : cluster_.members)
      member.files.ignores_syncs = sabotage == Sabotage::kDisksIgnoreSyncs;
    members_change_ = sabotage == Sabotage::kNone && dice_.Chance(0.5);
    for (int i = 0; members_change_ && i < kSpares; ++i) cluster_.AddSpare();
    cluster_.StartAll();
    // From here on, a founder that has been wiped could start a second cluster with --bootstrap.
    if (members_change_) {
      cluster_.RunUntil([&] { return cluster_.AllCaughtUp(); }, seconds(20));
      cluster_.options.bootstrap = false;
    }
    result_.histories.resize(kKeys);
    for (size_t i = 0; i < kClients; ++i) {
      User& user = users_.emplace_back(cluster_.network.AddHost(absl::StrCat("client", i)).value());
      OpenOn(cluster_.network, user.host, {}, user.endpoint);
      user.client.emplace(*user.endpoint, cluster_.options.peers,
                          milliseconds(dice_.OneOf({300, 2000, 2000})));
      Think(user);
      if (dice_.Chance(0.5)) Think(user);
    }
  }

  ~Story() {
    stopping_ = true;
    users_.clear();
  }

  StoryResult Run() {
    for (int i = 0; i < kUpsets && cluster_.violation.empty(); ++i) {
      Wait();
      cluster_.CheckLogsMatch();
      if (dice_.Chance(0.3)) observer_.Look();
      if (members_change_ && dice_.Chance(0.6)) ChangeMembers();
      dice_.Chance(0.15) ? Storm() : Upset();
    }
    Settle();
    result_.violation = cluster_.violation.empty() ? observer_.Check() : cluster_.violation;
    for (size_t key = 0; key < kKeys && result_.violation.empty(); ++key) {
      if (!IsLinearizable(result_.histories[key]))
        result_.violation = absl::StrCat("unsafe: key ", key, " is not linearizable");
    }
    result_.leaders = cluster_.leaders.size();
    result_.snapshots_installed = cluster_.snapshots_installed;
    result_.torn_tails = cluster_.torn_tails;
    result_.losses = losses_.count();
    result_.rosters =
        std::ranges::count_if(cluster_.committed, [](const SimCluster::Committed& one) {
          return one.entry.command.starts_with(raft::kRosterVerb);
        });
    result_.listings = observer_.listings();
    result_.watched_changes = observer_.changes_seen();
    return result_;
  }

 private:
  struct User {
    const sim::Host host;
    std::optional<Endpoint> endpoint = {};
    std::optional<raft::Client> client = {};
  };

  NodeId AnyNode() { return dice_.Below(cluster_.members.size()); }
  NodeId Victim() {
    return cluster_.leader() != raft::kNobody && dice_.Chance(0.6) ? cluster_.leader() : AnyNode();
  }

  // Many of Raft's hard cases lie in the moments after an election.
  void Wait() {
    if (dice_.Chance(0.5)) {
      cluster_.RunFor(milliseconds(dice_.Below(400)));
    } else {
      const size_t leaders = cluster_.leaders.size();
      cluster_.RunUntil([&] { return cluster_.leaders.size() > leaders; }, milliseconds(500));
    }
    const uint64_t moment = cluster_.network.stats().packets_sent + dice_.Scale(100);
    cluster_.RunUntil([&] { return cluster_.network.stats().packets_sent >= moment; },
                      milliseconds(100));
  }

  bool MayLose(NodeId id) { return losses_.Allow(id, members_change_); }

  // Its operator may or may not give it the flags with which it began.
  void Erase(NodeId id) {
    cluster_.Wipe(id);
    if (cluster_.roster.version != 0 && (cluster_.options.peers.size() == 1 || dice_.Chance(0.5)))
      cluster_.members[id].is_founder = false;
  }

  void ChangeMembers() {
    const NodeId host = dice_.Chance(0.3) ? Victim() : AnyNode();
    SimCluster::Member& member = cluster_.members[host];
    raft::Client& client = *users_[dice_.Below(kClients)].client;
    if (const raft::Member* const seated = cluster_.roster.At(member.address)) {
      if (seated->seat != raft::Seat::kLeaving || dice_.Chance(0.7))
        return client.RemoveMember(seated->id, {});
    }
    client.AddMember(member.address, {});
    ClearRemovedHosts();
  }

  // A host whose node was removed can join again only once it is empty.
  void ClearRemovedHosts() {
    for (NodeId id = 0; id < cluster_.members.size(); ++id) {
      const auto& replica = cluster_.members[id].replica;
      if (replica == nullptr || !cluster_.roster.HasRemoved(replica->node().id()) ||
          replica->node().log().last_index() == 0 ||
          cluster_.roster.At(cluster_.members[id].address) == nullptr) {
        continue;
      }
      cluster_.Wipe(id);
      cluster_.members[id].is_founder = false;
    }
  }

  // Leader after leader is cut off just after its election, or just as it proposes or commits
  // something. That leaves logs which disagree in their last few entries.
  void Storm() {
    for (uint64_t rounds = 3 + dice_.Below(6); rounds > 0 && cluster_.violation.empty(); --rounds) {
      cluster_.StartAll();
      const size_t leaders = cluster_.leaders.size();
      cluster_.RunUntil([&] { return cluster_.leaders.size() > leaders; }, milliseconds(600));
      const NodeId id = cluster_.leader();
      if (id == raft::kNobody) return cluster_.network.Heal();
      const raft::Node& node = cluster_.members[id].replica->node();
      if (dice_.Chance(0.5)) {
        for (uint64_t cuts = 1 + dice_.Below(2); cuts > 0; --cuts)
          cluster_.network.Block(cluster_.members[id].host, cluster_.members[AnyNode()].host);
      }
      if (members_change_ && dice_.Chance(0.5)) ChangeMembers();
      const auto [commit, version] = std::pair(node.commit(), node.roster().version);
      const uint64_t moment = dice_.Below(3);
      if (moment == 1) cluster_.RunUntil([&] { return node.commit() > commit; }, milliseconds(200));
      if (moment == 2)
        cluster_.RunUntil([&] { return node.roster().version > version; }, milliseconds(100));
      cluster_.network.Heal();
      cluster_.Isolate(id);
    }
  }

  void Wipe(NodeId id) {
    if (!MayLose(id)) return;
    SimCluster::Member& member = cluster_.members[id];
    const raft::ClusterId known =
        member.replica ? member.replica->status().cluster : raft::ClusterId();
    Erase(id);
    if (sabotage_ != Sabotage::kWipedNodesVote || !known.settled) return;
    // Forge an empty log that claims to be a voter's, which bypasses the rule for empty nodes.
    raft::Storage forged(member.files.Open(), cluster_.IdentityOf(id), /*reserve_bytes=*/0);
    raft::Recovered nothing;
    nothing.vote.term = 1;
    nothing.membership = {raft::Standing::kVoter, known};
    if (!forged.Start(nothing).ok()) std::abort();
  }

  // Takes synced bytes off the log's end. If the node then refuses to start, or has lost the
  // identity by which the cluster knows it, its operator wipes it.
  void Damage(NodeId id) {
    // A node that lags may hold an old roster, of which the damaged nodes would be a majority.
    if (members_change_) return Wipe(id);
    SimFiles& files = cluster_.members[id].files;
    if (!files.files.contains(raft::kLogName) || !MayLose(id)) return;
    cluster_.CutPower(id);
    const auto before = raft::Recover(*files.Open());
    auto& [cached, durable] = *files.files.at(raft::kLogName);
    const size_t used = cached.find_last_not_of('\0') + 1;
    cached.resize(used - std::min<size_t>(used, dice_.Scale(400)));
    durable = cached;
    const auto after = raft::Recover(*files.Open());
    if (!after.ok() ||
        (before.ok() && before->membership.cluster.number != after->membership.cluster.number))
      files.Wipe();
  }

  void Crash(NodeId id) {
    if (cluster_.in_memory) return Wipe(id);
    ++result_.crashes;
    dice_.Chance(0.8) ? cluster_.CutPower(id) : cluster_.Kill(id);
  }

  void Stop(NodeId id) {
    const std::shared_ptr<raft::Replica> replica = cluster_.members[id].replica;
    if (replica == nullptr || cluster_.in_memory) return;
    replica->Retire();
    cluster_.RunUntil([&] { return replica->HasRetired(); }, milliseconds(dice_.Below(400)));
    cluster_.Kill(id);
  }

  void FreeDisks() {
    for (SimCluster::Member& member : cluster_.members) {
      member.files.log_stalled = member.files.snapshots_stalled = false;
    }
  }

  void Upset() {
    if (dice_.Chance(0.5)) cluster_.network.Heal();
    if (dice_.Chance(0.6)) cluster_.StartAll();
    if (dice_.Chance(0.25)) FreeDisks();
    if (dice_.Chance(0.1)) {
      SimFiles& files = cluster_.members[Victim()].files;
      (dice_.Chance(0.7) ? files.log_stalled : files.snapshots_stalled) = true;
    }
    if (dice_.Chance(0.4)) {
      const sim::Faults faults = {.loss = dice_.OneOf({0.01, 0.1, 0.3}),
                                  .duplication = 0.05,
                                  .reordering = 0.2,
                                  .long_delay = dice_.OneOf({0.0, 0.05}),
                                  .longest_delay = milliseconds(500)};
      if (!cluster_.network.SetFaults(faults).ok()) std::abort();
    }
    if (dice_.Chance(0.25)) {
      dice_.Chance(0.7) ? Wipe(Victim()) : Damage(Victim());
      if (dice_.Chance(0.7)) cluster_.StartAll();
    }
    switch (dice_.Below(9)) {
      case 8:
        return Stop(Victim());
      case 0:
      case 1:
        return cluster_.Isolate(Victim());
      case 2:
        for (size_t count = cluster_.members.size(); count > 0; --count) {
          const sim::Host& from = cluster_.members[Victim()].host;
          cluster_.network.Block(from, dice_.Chance(0.3) ? users_[dice_.Below(kClients)].host
                                                         : cluster_.members[AnyNode()].host);
        }
        return;
      case 3: {
        const sim::Host& host = cluster_.members[Victim()].host;
        return host.Pause(milliseconds(dice_.Below(800)));
      }
      case 4:
        for (NodeId id = 0; id < cluster_.members.size(); ++id) Crash(id);
        return cluster_.StartAll();
      default:
        Crash(Victim());
        if (dice_.Chance(0.4)) cluster_.StartAll();
    }
  }

  void Settle() {
    cluster_.network.Heal();
    FreeDisks();
    cluster_.StartAll();
    stopping_ = true;
    if (!cluster_.violation.empty()) return;
    bool well = false;
    for (int second = 0; second < 20 && !well; ++second) {
      ClearRemovedHosts();
      cluster_.StartAll();
      well =
          cluster_.RunUntil([&] { return under_way_ == 0 && cluster_.AllCaughtUp(); }, seconds(1));
    }
    result_.awaits_consent =
        !well && members_change_ && losses_.count() != 0 &&
        std::ranges::any_of(cluster_.members, [](const SimCluster::Member& member) {
          return member.replica != nullptr && member.replica->node().needs_consent();
        });
    if (result_.awaits_consent) return;
    users_[0].client.emplace(*users_[0].endpoint,
                             std::vector{cluster_.roster.members.back().address});
    const uint64_t before = answered_;
    for (size_t key = 0; key < kKeys; ++key) Operate(users_[0], key, Event::Kind::kGet);
    Operate(users_[0], 0, Event::Kind::kPut);
    well &= cluster_.RunUntil([&] { return under_way_ == 0; }, seconds(20)) &&
            answered_ == before + kKeys + 1;
    if (!well && cluster_.violation.empty())
      cluster_.violation = "the cluster did not recover" + cluster_.Describe();
    for (int tries = 0; cluster_.violation.empty() && !observer_.IsUpToDate(); ++tries) {
      if (tries == 150) cluster_.violation = "a watch neither went on nor ended";
      cluster_.RunFor(milliseconds(100));
    }
    cluster_.CheckLogsMatch();
  }

  void Think(User& user) {
    if (stopping_) return;
    user.endpoint->RunAfter(
        dice_.Chance(0.3) ? milliseconds(dice_.Below(200)) : dice_.Time(milliseconds(20)),
        [this, &user] {
          using enum Event::Kind;
          const Event::Kind kind =
              dice_.OneOf({kGet, kGet, kGet, kPut, kPut, kDelete, kSwap, kSwap});
          if (!stopping_) Operate(user, dice_.Below(kKeys), kind);
        });
  }

  // No value is written twice, so a write that applied twice would show.
  void Operate(User& user, size_t key, Event::Kind kind) {
    const Event event = {.kind = kind,
                         .value = ++clock_,
                         .expected = dice_.Chance(0.8) ? last_seen_[key] : 0,
                         .start = clock_};
    ++under_way_;
    const auto record = [this, &user, key, event](const absl::Status& status, uint64_t read = 0) {
      --under_way_;
      Think(user);
      Event outcome = event;
      const bool reads = event.kind == Event::Kind::kGet;
      if (status.ok() || absl::IsNotFound(status) || absl::IsFailedPrecondition(status)) {
        ++answered_;
        outcome.end = ++clock_;
        outcome.succeeded = status.ok();
        if (reads) outcome.value = read;
        if (status.ok()) last_seen_[key] = outcome.value;
      } else if (reads || absl::IsUnavailable(status)) {
        // The write is left out of the history, so the check fails if it took effect after all.
        return;
      }
      result_.histories[key].push_back(outcome);
    };
    const std::string name = absl::StrCat("key", key);
    const std::string value = absl::StrCat(event.value);
    const std::string expected = absl::StrCat(event.expected);
    switch (kind) {
      case Event::Kind::kGet:
        return user.client->Get(name, [record](const absl::StatusOr<std::string>& read) {
          record(read.status(), read.ok() ? std::stoull(*read) : 0);
        });
      case Event::Kind::kPut:
        return user.client->Put(name, value, record);
      case Event::Kind::kDelete:
        return user.client->Delete(name, record);
      case Event::Kind::kSwap:
        return user.client->CompareAndSwap(
            name, event.expected == 0 ? std::nullopt : std::optional<std::string_view>(expected),
            value, record);
    }
  }

  SimCluster cluster_;
  const Sabotage sabotage_;
  Dice& dice_ = cluster_.dice;
  bool members_change_ = false;
  Losses losses_{cluster_};
  Observer observer_{cluster_, dice_.Chance(0.5) ? "key" : "key1"};
  StoryResult result_;
  std::array<uint64_t, kKeys> last_seen_ = {};
  uint64_t clock_ = 0;
  uint64_t answered_ = 0;
  size_t under_way_ = 0;
  bool stopping_ = false;
  std::deque<User> users_;
};

}  // namespace

StoryResult RunStory(uint64_t seed, Sabotage sabotage) {
  SeedKernelDice(seed);
  return Story(seed, sabotage).Run();
}

}  // namespace flit::testing
