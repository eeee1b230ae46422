#include "flit/apps/raft/server/replica.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/base/environment.h"

namespace flit::raft {
namespace {

// So that catching up leaves time for heartbeats.
constexpr Index kMostAppliedAtOnce = 4096;

NodeOptions NodeOptionsOf(const ReplicaOptions& options, Standing standing) {
  return {.id = options.id,
          .nodes = static_cast<NodeId>(options.peers.size()),
          .seed = options.seed != 0 ? options.seed : internal::RandomNumber(),
          .election_ticks = static_cast<uint32_t>(options.election_timeout / options.heartbeat),
          .batch_bytes = options.batch_bytes,
          .standing = standing,
          .bootstrap = options.bootstrap,
          .accept_loss = options.accept_loss};
}

// Without --bootstrap, an empty single node is refused, since it has no peer to catch up from.
absl::Status CheckMayStart(const ReplicaOptions& options, const Membership& membership) {
  if (options.peers.size() > 1 || membership.standing != Standing::kEmpty || options.bootstrap)
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this node has no data, and no peer to get it from; to start a new store, give --bootstrap");
}

}  // namespace

absl::Status Replica::Check(const ReplicaOptions& options) {
  const size_t nodes = options.peers.size();
  if (nodes == 0 || nodes > kMostNodes) {
    return absl::InvalidArgumentError(absl::StrCat("a cluster has 1 to ", kMostNodes, " nodes"));
  }
  if (options.id >= nodes) {
    return absl::InvalidArgumentError(absl::StrCat("the id must be from 0 to ", nodes - 1));
  }
  if (std::set(options.peers.begin(), options.peers.end()).size() != nodes) {
    return absl::InvalidArgumentError("two peers have the same address");
  }
  if (options.heartbeat <= Duration::zero() || options.election_timeout / options.heartbeat < 3 ||
      options.election_timeout / options.heartbeat > 1'000'000) {
    return absl::InvalidArgumentError(
        "the election timeout must be from three to a million heartbeats");
  }
  if (options.most_sessions == 0) return absl::InvalidArgumentError("clients need a session");
  return options.batch_bytes > 0 ? absl::OkStatus()
                                 : absl::InvalidArgumentError("a batch cannot be empty");
}

absl::StatusOr<std::shared_ptr<Replica>> Replica::Open(ReplicaOptions options,
                                                       std::unique_ptr<Directory> directory) {
  if (absl::Status status = Check(options); !status.ok()) return status;
  if (options.cluster.empty()) options.cluster = absl::StrJoin(options.peers, ",");
  if (!options.on_event) options.on_event = [](const std::string& /*line*/) {};
  if (directory == nullptr) {
    if (absl::Status status = CheckMayStart(options, {}); !status.ok()) return status;
    return std::shared_ptr<Replica>(new Replica(std::move(options), {}, {}, Log()));
  }

  const Identity identity = {options.id, static_cast<NodeId>(options.peers.size()),
                             options.cluster};
  absl::StatusOr<Recovered> recovered = Recover(*directory, identity);
  if (!recovered.ok()) return recovered.status();
  if (absl::Status status = CheckMayStart(options, recovered->membership); !status.ok())
    return status;
  Store store;
  for (std::string& piece : recovered->snapshot.pieces) {
    if (!store.Load(std::exchange(piece, {})))
      return absl::DataLossError("the snapshot makes no sense");
  }
  const bool durable = directory->outlasts_power();
  auto storage = std::make_unique<Storage>(std::move(directory), identity, options.batch_bytes);
  if (absl::Status status = storage->Start(*recovered); !status.ok()) return status;
  if (recovered->torn_bytes > 0) {
    options.on_event(
        absl::StrCat("repaired the log's torn tail, dropping ", recovered->torn_bytes, " bytes"));
  }
  if (recovered->copied) options.on_event("the log is a copy, so it may be out of date");
  if (options.bootstrap && recovered->log.last_index() > 0) {
    options.on_event(
        "the cluster exists, so remove --bootstrap: it would start an empty one if every "
        "directory went missing");
  }

  std::shared_ptr<Replica> replica(new Replica(std::move(options), recovered->membership,
                                               recovered->vote, std::move(recovered->log)));
  replica->machine_.Restore(recovered->snapshot.position, std::move(store));
  replica->storage_ = std::move(storage);
  replica->durable_ = durable;
  return replica;
}

Replica::Replica(ReplicaOptions options, const Membership& membership, Vote vote, Log log)
    : options_(std::move(options)),
      node_(NodeOptionsOf(options_, membership.standing), vote, std::move(log), *this),
      machine_(options_.batch_bytes),
      desk_(node_, machine_, options_),
      cluster_(membership.cluster),
      stored_as_voter_(membership.standing == Standing::kVoter),
      recovered_index_(node_.log().last_index()) {}

void Replica::Serve(Endpoint& endpoint, const NewBackground& new_background) {
  endpoint_ = &endpoint;
  peers_.emplace(endpoint, options_, cluster_);
  if (storage_ != nullptr) {
    const auto background = [&] {
      return new_background ? new_background() : apps::NewBackgroundThread(endpoint.mailbox());
    };
    std::unique_ptr<apps::Background> log_thread = background();
    storage_->Attach(std::move(log_thread), background(),
                     [this](const absl::Status& status) { Fail(status); });
  }
  HandleCalls();
  Tick();
}

NodeStatus Replica::status() const {
  return {.id = options_.id,
          .role = node_.role(),
          .term = node_.term(),
          .leader = node_.leader() == kNobody ? "" : options_.peers[node_.leader()],
          .commit = node_.commit(),
          .applied = machine_.applied(),
          .first_index = node_.log().base().index + 1,
          .last_index = node_.log().last_index(),
          .keys = machine_.store().keys(),
          .sessions = machine_.store().sessions(),
          .snapshots_installed = snapshots_installed_,
          .durable = durable_,
          .catching_up = !stored_as_voter_,
          .cluster = cluster_};
}

void Replica::SaveVote(Vote vote) {
  if (storage_ != nullptr) storage_->SaveVote(vote);
}

void Replica::SaveEntry(Index index, EntryView entry) {
  unsynced_ = true;
  if (storage_ != nullptr) storage_->SaveEntry(index, entry);
}

void Replica::WhenDurable(Function<void()> task) {
  if (storage_ == nullptr) return task();
  storage_->WhenDurable(std::move(task));
}

void Replica::Tick() {
  if (!failure_.ok()) return;
  WatchDisk();
  DiskIsStalled() ? node_.StandAside() : node_.Tick();
  receiver_.ForgetBefore(node_.term());
  ReportMembership();
  StepSoon();
  endpoint_->RunAfter(options_.heartbeat, [this] { Tick(); });
}

void Replica::StepSoon() {
  if (std::exchange(step_due_, true)) return;
  endpoint_->RunAfter({}, [this] {
    step_due_ = false;
    if (failure_.ok()) Step();
  });
}

void Replica::Step() {
  if (!cluster_.settled && node_.role() == Role::kLeader) LeadCluster();
  // A leader's entries travel while its own disk writes them.
  node_.Flush();
  Sync();
  const bool behind = Apply();
  Compact();
  if (machine_.Continue() || behind) StepSoon();
  ReportLeader();
}

void Replica::Sync() {
  if (std::exchange(unsynced_, false)) {
    node_.OnSyncStarted();
    WhenDurable([this] {
      node_.OnSyncDone();
      if (storage_ != nullptr) StepSoon();
    });
  }
  if (storage_ != nullptr) storage_->Flush();
}

// True if more is left.
bool Replica::Apply() {
  desk_.CheckLeadership();
  const Index until = std::min(node_.commit(), machine_.applied() + kMostAppliedAtOnce);
  for (Index index = machine_.applied() + 1; index <= until; ++index) {
    const Entry& entry = node_.log()[index];
    if (options_.on_apply) options_.on_apply(index, entry);
    desk_.OnApplied(index, machine_.Apply(entry));
  }
  desk_.AnswerReads();
  return until < node_.commit();
}

void Replica::ReportLeader() {
  const std::pair now(node_.term(), node_.leader());
  if (now.second == kNobody || std::exchange(reported_, now) == now) return;
  options_.on_event(absl::StrCat("node ", now.second, " leads in term ", now.first));
}

void Replica::Fail(const absl::Status& status) {
  failure_ =
      absl::UnavailableError(absl::StrCat("this node's disk has failed: ", status.message()));
  desk_.TurnAway();
  if (options_.on_failure) options_.on_failure(status);
}

}  // namespace flit::raft
