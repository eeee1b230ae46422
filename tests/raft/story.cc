#include "flit/tests/raft/story.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/client/client.h"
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
    cluster_.StartAll();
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
      Upset();
    }
    Settle();
    result_.violation = cluster_.violation;
    for (size_t key = 0; key < kKeys && result_.violation.empty(); ++key) {
      if (!IsLinearizable(result_.histories[key]))
        result_.violation = absl::StrCat("unsafe: key ", key, " is not linearizable");
    }
    result_.leaders = cluster_.leaders.size();
    result_.snapshots_installed = cluster_.snapshots_installed;
    result_.torn_tails = cluster_.torn_tails;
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

  // A cluster survives while the nodes that have lost data, and not caught up since, are no quorum.
  bool MayLose(NodeId id) {
    std::erase_if(lost_, [this](NodeId other) {
      const auto& replica = cluster_.members[other].replica;
      return replica != nullptr && !replica->status().catching_up;
    });
    if (!lost_.contains(id) && lost_.size() + 1 > cluster_.members.size() / 2) return false;
    lost_.insert(id);
    ++result_.losses;
    return true;
  }

  void Wipe(NodeId id) {
    if (!MayLose(id)) return;
    SimCluster::Member& member = cluster_.members[id];
    const raft::ClusterId known =
        member.replica ? member.replica->status().cluster : raft::ClusterId();
    cluster_.Wipe(id);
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
    SimFiles& files = cluster_.members[id].files;
    if (!files.files.contains(raft::kLogName) || !MayLose(id)) return;
    cluster_.CutPower(id);
    const auto before = raft::Recover(*files.Open(), cluster_.IdentityOf(id));
    auto& [cached, durable] = *files.files.at(raft::kLogName);
    const size_t used = cached.find_last_not_of('\0') + 1;
    cached.resize(used - std::min<size_t>(used, dice_.Scale(400)));
    durable = cached;
    const auto after = raft::Recover(*files.Open(), cluster_.IdentityOf(id));
    if (!after.ok() ||
        (before.ok() && before->membership.cluster.number != after->membership.cluster.number))
      files.Wipe();
  }

  void Crash(NodeId id) {
    if (cluster_.in_memory && !MayLose(id)) return;
    ++result_.crashes;
    dice_.Chance(0.8) ? cluster_.CutPower(id) : cluster_.Kill(id);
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
    switch (dice_.Below(8)) {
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
    bool well =
        cluster_.RunUntil([&] { return under_way_ == 0 && cluster_.AllCaughtUp(); }, seconds(20));
    users_[0].client.emplace(*users_[0].endpoint, cluster_.options.peers);
    const uint64_t before = answered_;
    for (size_t key = 0; key < kKeys; ++key) Operate(users_[0], key, Event::Kind::kGet);
    Operate(users_[0], 0, Event::Kind::kPut);
    well &= cluster_.RunUntil([&] { return under_way_ == 0; }, seconds(20)) &&
            answered_ == before + kKeys + 1;
    if (!well && cluster_.violation.empty()) cluster_.violation = "the cluster did not recover";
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
  std::set<NodeId> lost_;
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
