#include "flit/apps/pm/client/open_replicas.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/client/reader_set.h"
#include "flit/apps/pm/client/repair.h"
#include "flit/apps/pm/client/vote.h"
#include "flit/apps/support/later.h"
#include "flit/base/environment.h"

namespace flit::pm::internal {
namespace {

constexpr size_t kMostReplicas = 16;
// How long to wait for the remaining replicas, once enough have answered.
constexpr Duration kStragglerWait = std::chrono::seconds(1);

absl::Status CheckPlaces(const std::vector<Place>& places) {
  if (places.empty() || places.size() > kMostReplicas) {
    return absl::InvalidArgumentError(
        absl::StrCat("there must be 1 to ", kMostReplicas, " replicas"));
  }
  std::set<std::string> seen;
  for (const Place& place : places) {
    if (!seen.insert(place.address).second) {
      return absl::InvalidArgumentError(absl::StrCat(place.address, " is named twice"));
    }
  }
  if (const std::string& prefer = places.front().options.prefer;
      !prefer.empty() && !seen.contains(prefer)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the preferred replica, ", prefer, ", is not among those named"));
  }
  if (const size_t quorum = QuorumOf(places);
      2 * quorum <= places.size() || quorum > places.size()) {
    return absl::InvalidArgumentError(absl::StrCat("a quorum of ", places.size(),
                                                   " replicas is from ", places.size() / 2 + 1,
                                                   " to ", places.size()));
  }
  return absl::OkStatus();
}

Task<Answers> Survey(Endpoint& endpoint, const std::vector<Place>& places) {
  struct Tally {
    std::vector<Place> places;
    Answers answers;
    size_t awaited;
    apps::Later<bool> over;
  };
  const Answers none(places.size(), absl::UnavailableError("it did not answer"));
  const auto tally = std::make_shared<Tally>(places, none, places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    apps::Deliver<absl::StatusOr<Description>>(
        endpoint, Describe(endpoint, places[i]),
        [&endpoint, tally, i](absl::StatusOr<Description> answer) {
          tally->answers[i] = std::move(answer);
          if (--tally->awaited == 0) return tally->over.Callback()(true);
          if (!tally->answers[i].ok() || !ChooseFreshest(tally->places, tally->answers).ok())
            return;
          endpoint.RunAfter(kStragglerWait, [tally] { tally->over.Callback()(true); });
        });
  }
  co_await tally->over;
  co_return tally->answers;
}

// Opens those that answered, and replaces each answer with the one that the opening gave. For a
// writer, earlier writers have been fenced by then.
Task<std::vector<Link>> OpenEach(Endpoint& endpoint, const std::vector<Place>& places,
                                 EpochRule rule, uint64_t epoch, Answers& answers) {
  std::vector<Task<absl::StatusOr<Link>>> openings(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    if (answers[i].ok()) openings[i] = OpenLink(endpoint, places[i], rule, epoch);
  }
  std::vector<Link> links(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    if (!openings[i]) continue;
    absl::StatusOr<Link> link = co_await openings[i];
    if (link.ok()) {
      answers[i] = link->region;
      links[i] = *std::move(link);
    } else {
      answers[i] = link.status();
    }
  }
  co_return links;
}

absl::StatusOr<Link> AssembleReader(Endpoint& endpoint, const std::vector<Place>& places,
                                    const std::vector<Link>& links, const Answers& answers) {
  const absl::StatusOr<size_t> freshest = ChooseFreshest(places, answers);
  if (!freshest.ok()) return freshest.status();
  Link whole = links[*freshest];
  if (places.size() > 1) {
    whole.pipe = std::make_shared<ReaderSet>(endpoint, places, answers, links, *freshest);
  }
  return whole;
}

// The hashes of every replica that answered. One that fails gets an error for its answer.
Task<std::vector<std::string>> HashEach(const std::vector<Link>& links, uint64_t chunk_bytes,
                                        Answers& answers) {
  std::vector<Task<absl::StatusOr<std::string>>> hashing(links.size());
  for (size_t i = 0; i < links.size() && links.size() > 1; ++i) {
    if (answers[i].ok()) hashing[i] = HashAll(links[i].pipe, answers[i]->size, chunk_bytes);
  }
  std::vector<std::string> hashes(links.size());
  for (size_t i = 0; i < links.size(); ++i) {
    if (!hashing[i]) continue;
    absl::StatusOr<std::string> all = co_await hashing[i];
    if (all.ok()) {
      hashes[i] = *std::move(all);
    } else {
      answers[i] = all.status();
      links[i].pipe->Close(all.status(), {});
    }
  }
  co_return hashes;
}

Task<absl::Status> PatchSource(const Vote::Plan& plan, const std::vector<Link>& links) {
  Pipe& source = *links[plan.source].pipe;
  for (const Vote::Plan::Patch& patch : plan.patches) {
    const absl::StatusOr<MsgBuf> bytes = co_await ReadChunk(*links[patch.from].pipe, patch.range);
    if (!bytes.ok()) co_return bytes.status();
    source.Push(Operation::Write(patch.range.offset, *bytes));
    source.Push(Operation::Drain(FlushType::kPersistence));
    const absl::StatusOr<MsgBuf> written = co_await Committed(source);
    if (!written.ok()) co_return written.status();
  }
  co_return absl::OkStatus();
}

// The stamp for a new writer's replicas. Until the others have been repaired, whatever the last
// writer left unfinished counts as missed by them.
Stamp NextStamp(Stamp stamp, uint64_t epoch, size_t replicas) {
  if (stamp.set == 0) stamp.set = flit::internal::RandomNumber();
  stamp.generation = epoch;
  stamp.replicas = replicas;
  if (!stamp.has_zones()) stamp.since = epoch;
  stamp.missed |= std::exchange(stamp.writing, {});
  return stamp;
}

// Nothing is written until every chunk has been judged.
Task<absl::StatusOr<Link>> AssembleWriter(Endpoint& endpoint, const std::vector<Place>& places,
                                          const std::vector<Link>& links, Answers& answers) {
  absl::StatusOr<size_t> freshest = ChooseFreshest(places, answers);
  if (!freshest.ok()) co_return freshest.status();
  // Replicas are usually equal, and the largest chunks confirm that in the fewest calls.
  uint64_t chunk_bytes = kMostData;
  const uint64_t finest = ChunkBytes(answers[*freshest]->size);
  std::vector<std::string> hashes = co_await HashEach(links, chunk_bytes, answers);
  const auto differs = [&](const std::string& own) {
    return !own.empty() && own != hashes[*freshest];
  };
  if (finest < chunk_bytes && std::ranges::any_of(hashes, differs)) {
    chunk_bytes = finest;
    hashes = co_await HashEach(links, chunk_bytes, answers);
  }
  freshest = ChooseFreshest(places, answers);
  if (!freshest.ok()) co_return freshest.status();
  const Vote vote(places, answers, *freshest);
  const absl::StatusOr<Vote::Plan> plan = vote.JudgeAll(hashes, chunk_bytes);
  if (!plan.ok()) co_return plan.status();
  const absl::Status patched = co_await PatchSource(*plan, links);
  if (!patched.ok()) co_return patched;

  const size_t source = plan->source;
  Link whole = links[source];
  whole.region.stamp = NextStamp(vote.stamp(), whole.info.epoch, places.size());
  const auto set = std::make_shared<ReplicaSet>(endpoint, places, QuorumOf(places), whole.region);
  for (const Vote::Plan::Patch& patch : plan->patches) set->repaired_bytes += patch.range.length;
  for (size_t i = 0; i < places.size(); ++i) set->replicas()[i].status = answers[i].status();
  set->replicas()[source].pipe = whole.pipe;
  set->replicas()[source].role = ReplicaSet::Role::kVoting;
  PushStamp(*whole.pipe, whole.region.stamp);
  const absl::StatusOr<MsgBuf> stamped = co_await Committed(*whole.pipe);
  if (!stamped.ok()) co_return stamped.status();

  for (size_t i = 0; i < places.size(); ++i) {
    if (i == source || !answers[i].ok()) continue;
    const bool equal = plan->patches.empty() && hashes[i] == hashes[source];
    auto repair = RepairReplica(set, i, links[i], equal ? Repair::kNone : Repair::kQuiet);
    const absl::Status status = co_await repair;
    if (!status.ok()) continue;
    whole.info.durability = std::min(whole.info.durability, links[i].info.durability);
    if (links[i].info.path >= whole.info.path) continue;
    whole.info.path = links[i].info.path;
    whole.info.path_reason = links[i].info.path_reason;
  }
  if (absl::Status quorum = set->CheckQuorum(); !quorum.ok()) co_return quorum;
  set->PromiseDurability(whole.info.durability);
  whole.pipe = set;
  co_return whole;
}

Task<absl::Status> Rejoin(std::shared_ptr<ReplicaSet> set, size_t index) {
  const Place& place = set->replicas()[index].place;
  // Describe it first, since opening would fence the writer of an unrelated region with the same
  // name.
  auto describing = Describe(set->endpoint(), place);
  const absl::StatusOr<Description> region = co_await describing;
  if (!region.ok()) co_return region.status();
  if (absl::Status status = CheckBelongs(place, *region, set->region()); !status.ok())
    co_return status;
  if (region->durability < set->region().durability) {
    co_return absl::FailedPreconditionError("it is less durable than the region was said to be");
  }
  if (!set->status().ok()) co_return set->status();
  auto opening = OpenLink(set->endpoint(), place, EpochRule::kReplicaResume, set->region().epoch);
  absl::StatusOr<Link> link = co_await opening;
  if (!link.ok()) co_return link.status();
  auto repair = RepairReplica(set, index, *std::move(link), Repair::kLive);
  co_return co_await repair;
}

}  // namespace

Task<absl::StatusOr<Link>> OpenReplicas(Endpoint& endpoint, std::vector<Place> places) {
  if (absl::Status status = CheckPlaces(places); !status.ok()) co_return status;
  Answers answers = co_await Survey(endpoint, places);
  const absl::StatusOr<size_t> freshest = ChooseFreshest(places, answers);
  if (!freshest.ok()) co_return freshest.status();
  uint64_t epoch = 0;
  for (const absl::StatusOr<Description>& answer : answers) {
    if (answer.ok()) epoch = std::max(epoch, answer->epoch);
  }
  const OpenOptions& options = places.front().options;
  if (options.if_epoch && *options.if_epoch != epoch) co_return MovedOnError(epoch);

  std::vector<Link> links;
  absl::StatusOr<Link> whole;
  if (options.access == Access::kRead) {
    links = co_await OpenEach(endpoint, places, EpochRule::kNext, 0, answers);
    whole = AssembleReader(endpoint, places, links, answers);
  } else {
    links = co_await OpenEach(endpoint, places, EpochRule::kReplicaAbove, epoch + 1, answers);
    whole = co_await AssembleWriter(endpoint, places, links, answers);
  }
  for (const Link& link : links) {
    if (!whole.ok() && link.pipe != nullptr) link.pipe->Close(whole.status(), {});
  }
  co_return whole;
}

Task<absl::Status> RejoinReplicas(std::shared_ptr<ReplicaSet> set) {
  if (!set->status().ok()) co_return set->status();
  if (std::exchange(set->repairing, true)) co_return absl::AbortedError("a repair is under way");
  absl::Status first_error;
  for (size_t i = 0; i < set->replicas().size(); ++i) {
    ReplicaSet::Replica& replica = set->replicas()[i];
    // Nothing else would show that an idle replica has restarted.
    if (const std::shared_ptr<Pipe> pipe = replica.pipe) {
      pipe->Push(Operation::Drain(FlushType::kVisibility));
      const absl::StatusOr<MsgBuf> alive = co_await Committed(*pipe);
      if (alive.ok() && replica.pipe != nullptr) continue;
      if (!alive.ok()) set->Drop(replica, alive.status());
    }
    auto rejoining = Rejoin(set, i);
    const absl::Status status = co_await rejoining;
    if (status.ok()) continue;
    replica.status = status;
    first_error.Update(
        {status.code(), absl::StrCat(replica.place.address, ": ", status.message())});
  }
  set->repairing = false;
  co_return first_error;
}

}  // namespace flit::pm::internal
