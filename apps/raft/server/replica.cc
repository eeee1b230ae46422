#include "flit/apps/raft/server/replica.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/server/identity.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/methods.h"
#include "flit/base/environment.h"

namespace flit::raft {
namespace {

// So that catching up leaves time for heartbeats.
constexpr Index kMostAppliedAtOnce = 4096;
// A leader's tries to reach a node that has been down are up to 400 ms apart.
constexpr Duration kTimeToListen = std::chrono::seconds(1);

NodeOptions NodeOptionsOf(const ReplicaOptions& options, NodeId id, Standing standing) {
  return {.id = id,
          .seed = options.seed != 0 ? options.seed : internal::RandomNumber(),
          .election_ticks = static_cast<uint32_t>(options.election_timeout / options.heartbeat),
          .listen_ticks = static_cast<uint32_t>(kTimeToListen / options.heartbeat) + 2,
          .batch_bytes = options.batch_bytes,
          .standing = standing,
          .bootstrap = options.bootstrap,
          .accept_loss = options.accept_loss};
}

// Without --bootstrap, an empty single node is refused, since it has no peer to catch up from.
absl::Status CheckMayStart(const ReplicaOptions& options, const Recovered& recovered) {
  const bool has_begun =
      recovered.membership.standing != Standing::kEmpty || recovered.membership.was_introduced;
  if (options.peers.size() != 1 || has_begun || options.bootstrap) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this node has no data, and no peer to get it from; to start a new store, give --bootstrap; "
      "to join a cluster, give --listen in place of --id and --peers");
}

}  // namespace

absl::Status Replica::Check(const ReplicaOptions& options) {
  const size_t nodes = options.peers.size();
  if (nodes > kMostNodes) {
    return absl::InvalidArgumentError(absl::StrCat("a cluster has 1 to ", kMostNodes, " nodes"));
  }
  if (nodes == 0 && options.bootstrap)
    return absl::InvalidArgumentError("a new cluster needs its peers");
  if (nodes != 0 && options.id >= nodes) {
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
  if (!options.on_event) options.on_event = [](const std::string& /*line*/) {};
  absl::StatusOr<Recovered> recovered = directory == nullptr ? Recovered() : Recover(*directory);
  if (!recovered.ok()) return recovered.status();
  const absl::StatusOr<Identity> identity = ResolveIdentity(options, *recovered);
  if (!identity.ok()) return identity.status();
  if (absl::Status status = CheckMayStart(options, *recovered); !status.ok()) return status;
  if (directory == nullptr)
    return std::shared_ptr<Replica>(new Replica(std::move(options), *identity, *recovered));

  Store store;
  for (std::string& piece : recovered->snapshot.pieces) {
    if (!store.Load(std::exchange(piece, {})))
      return absl::DataLossError("the snapshot makes no sense");
  }
  const bool durable = directory->outlasts_power();
  auto storage = std::make_unique<Storage>(std::move(directory), *identity, options.batch_bytes);
  if (absl::Status status = storage->Start(*recovered); !status.ok()) return status;
  if (recovered->torn_bytes > 0) {
    options.on_event(
        absl::StrCat("repaired the log's torn tail, dropping ", recovered->torn_bytes, " bytes"));
  }
  if (recovered->copied) options.on_event("the log is a copy, so it may be out of date");
  if (options.bootstrap && recovered->log.last_index() > 0) {
    options.on_event(
        "the cluster exists, so remove --bootstrap: it would start an empty one if the "
        "directories of all in --peers went missing");
  }

  std::shared_ptr<Replica> replica(new Replica(std::move(options), *identity, *recovered));
  replica->machine_.Restore(recovered->snapshot, std::move(store));
  replica->storage_ = std::move(storage);
  replica->durable_ = durable;
  return replica;
}

Replica::Replica(ReplicaOptions options, Identity identity, Recovered& recovered)
    : options_(std::move(options)),
      identity_(std::move(identity)),
      node_(NodeOptionsOf(options_, identity_.id, recovered.membership.standing), recovered.vote,
            std::move(recovered.log), *this),
      machine_(options_.batch_bytes),
      desk_(node_, machine_, options_),
      listings_(machine_, options_.batch_bytes),
      watches_(node_, machine_, options_.kept_bytes, [this] { StepSoon(); }),
      cluster_(recovered.membership.cluster),
      was_introduced_(recovered.membership.was_introduced),
      stored_as_voter_(recovered.membership.standing == Standing::kVoter),
      recovered_index_(node_.log().last_index()) {}

void Replica::Serve(Endpoint& endpoint, const NewBackground& new_background) {
  endpoint_ = &endpoint;
  peers_.emplace(endpoint, options_, node_, identity_, cluster_);
  if (storage_ != nullptr) {
    const auto background = [&] {
      return new_background ? new_background() : apps::NewBackgroundThread(endpoint.mailbox());
    };
    std::unique_ptr<apps::Background> log_thread = background();
    storage_->Attach(std::move(log_thread), background(), [this](const absl::Status& status) {
      Fail(apps::WithContext("the disk has failed", status));
    });
  }
  apps::ServeMethods(endpoint, ClientMethods());
  apps::ServeMethods(endpoint, PeerMethods());
  Tick();
}

// The handlers keep this object alive for as long as anything of the endpoint's can call it.
MethodDefinition Replica::Method(MethodId id, const char* name, Handler handler) {
  return {.id = id,
          .name = name,
          .handler = [self = shared_from_this(),
                      handler = std::move(handler)](Request&& request) mutable {
            if (!self->failure_.ok()) return std::move(request).Fail(self->failure_);
            handler(std::move(request));
            self->StepSoon();
          }};
}

void Replica::Retire() {
  retiring_ = true;
  listings_.EndAll();
  watches_.EndAll();
  if (!failure_.ok()) return;
  node_.HandOver();
  awaits_successor_ = node_.is_handing_over();
  StepSoon();
}

// The successor may need this node's vote.
bool Replica::HasRetired() const {
  return !awaits_successor_ || (!node_.is_handing_over() && node_.leader() != kNobody);
}

NodeStatus Replica::status() const {
  return {.id = identity_.id,
          .role = node_.role(),
          .term = node_.term(),
          .leader = is_removed() || !peers_ ? heard_leader_
                                            : std::string(peers_->AddressOf(node_.leader())),
          .commit = node_.commit(),
          .applied = machine_.applied(),
          .first_index = node_.log().base().index + 1,
          .last_index = node_.log().last_index(),
          .keys = machine_.store().keys(),
          .sessions = machine_.store().sessions(),
          .snapshots_installed = snapshots_installed_,
          .durable = durable_,
          .catching_up = !stored_as_voter_,
          .cluster = cluster_,
          .roster = known_roster(),
          .pieces_received = receiver_.pieces_received()};
}

void Replica::SaveVote(Vote vote) {
  if (storage_ != nullptr) storage_->SaveVote(vote);
}

void Replica::SaveEntry(Index index, EntryView entry) {
  unsynced_ = true;
  if (storage_ == nullptr) return;
  storage_->SaveEntry(index, entry);
  if (entry.command.starts_with(kRosterVerb)) [[unlikely]]
    storage_->SetAlone(node_.roster().IsOnlyVoter(identity_.id));
}

void Replica::WhenDurable(Function<void()> task) {
  if (storage_ == nullptr) return task();
  storage_->WhenDurable(std::move(task));
}

void Replica::Tick() {
  if (!failure_.ok()) return;
  WatchDisk();
  if (DiskIsStalled() || is_removed()) {
    node_.StandAside();
  } else if (!retiring_ || node_.role() == Role::kLeader) {
    node_.Tick();
  }
  listings_.LimitMemory();
  watches_.Tick();
  WatchRoster();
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
  watches_.Advance();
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
  failure_ = absl::UnavailableError(status.message());
  desk_.TurnAway();
  watches_.EndAll();
  if (options_.on_failure) options_.on_failure(status);
}

}  // namespace flit::raft
