#include "flit/apps/pm/client/open_replicas.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/common/later.h"
#include "flit/apps/common/random_number.h"
#include "flit/apps/pm/client/freshest.h"
#include "flit/apps/pm/client/repair.h"

namespace flit::pm::internal {
namespace {

using Answers = std::vector<absl::StatusOr<Description>>;

constexpr size_t kMostReplicas = 16;
// How long the rest may take to answer, once enough have.
constexpr Duration kStragglerWait = std::chrono::seconds(1);

size_t QuorumOf(const std::vector<Place>& places) {
  const OpenOptions& options = places.front().options;
  if (options.access == Access::kRead) return places.size() / 2 + 1;
  return options.quorum == 0 ? places.size() : options.quorum;
}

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
  if (const size_t quorum = QuorumOf(places);
      2 * quorum <= places.size() || quorum > places.size()) {
    return absl::InvalidArgumentError(absl::StrCat("a quorum of ", places.size(),
                                                   " replicas is from ", places.size() / 2 + 1,
                                                   " to ", places.size()));
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> ChooseAmongQuorum(const std::vector<Place>& places, const Answers& answers) {
  absl::StatusOr<size_t> freshest = ChooseFreshest(places, answers);
  const auto absent = std::ranges::find(answers, false, &absl::StatusOr<Description>::ok);
  const size_t present = std::ranges::count(answers, true, &absl::StatusOr<Description>::ok);
  if (!freshest.ok() || present >= QuorumOf(places)) return freshest;
  return absl::UnavailableError(absl::StrCat(QuorumOf(places), " replicas are needed; ",
                                             places[absent - answers.begin()].address, ": ",
                                             absent->status().message()));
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
          if (!tally->answers[i].ok() || !ChooseAmongQuorum(tally->places, tally->answers).ok())
            return;
          endpoint.RunAfter(kStragglerWait, [tally] { tally->over.Callback()(true); });
        });
  }
  co_await tally->over;
  co_return tally->answers;
}

// Opens those that answered, and replaces each answer with the one that held once it was fenced.
Task<std::vector<Link>> Fence(Endpoint& endpoint, const std::vector<Place>& places, uint64_t epoch,
                              Answers& answers) {
  std::vector<Task<absl::StatusOr<Link>>> openings(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    if (answers[i].ok())
      openings[i] = OpenLink(endpoint, places[i], EpochRule::kReplicaAbove, epoch);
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

Task<absl::StatusOr<Link>> Assemble(Endpoint& endpoint, const std::vector<Place>& places,
                                    const std::vector<Link>& links, const Answers& answers,
                                    size_t source) {
  // Any that is as fresh would do, so take what most of them hold, in case one is damaged.
  std::vector<Task<std::string>> hashing(places.size());
  std::vector<std::string> contents(places.size());
  for (size_t i = 0; i < places.size() && places.size() > 1; ++i) {
    if (answers[i].ok()) hashing[i] = HashAll(links[i].pipe, answers[i]->size);
  }
  for (size_t i = 0; i < places.size(); ++i) {
    if (hashing[i]) contents[i] = co_await hashing[i];
  }
  for (size_t i = 0; i < places.size(); ++i) {
    if (!contents[i].empty() && !answers[i]->stamp.repairing && answers[i]->stamp.generation != 0 &&
        answers[i]->stamp.freshness() == answers[source]->stamp.freshness() &&
        std::ranges::count(contents, contents[i]) >
            std::ranges::count(contents, contents[source])) {
      source = i;
    }
  }

  Link whole = links[source];
  Stamp& stamp = whole.region.stamp;
  if (stamp.set == 0) stamp.set = apps::RandomNumber();
  stamp.generation = whole.info.epoch;
  stamp.replicas = places.size();
  const auto set = std::make_shared<ReplicaSet>(endpoint, places, QuorumOf(places), whole.region);
  for (size_t i = 0; i < places.size(); ++i) set->replicas()[i].status = answers[i].status();
  set->replicas()[source].pipe = whole.pipe;
  set->replicas()[source].role = ReplicaSet::Role::kVoting;
  PushStamp(*whole.pipe, stamp);
  const absl::StatusOr<MsgBuf> stamped = co_await Committed(*whole.pipe);
  if (!stamped.ok()) co_return stamped.status();

  for (size_t i = 0; i < places.size(); ++i) {
    if (i == source || !answers[i].ok()) continue;
    const bool equal = !contents[i].empty() && contents[i] == contents[source];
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
  // Opening would fence the writer of a region that merely has the same name.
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
  absl::StatusOr<size_t> source = ChooseAmongQuorum(places, answers);
  if (!source.ok()) co_return source.status();
  uint64_t epoch = 0;
  for (const absl::StatusOr<Description>& answer : answers) {
    if (answer.ok()) epoch = std::max(epoch, answer->epoch);
  }
  const OpenOptions& options = places.front().options;
  if (options.if_epoch && *options.if_epoch != epoch) co_return MovedOnError(epoch);
  if (options.access == Access::kRead) {
    auto opening = OpenLink(endpoint, places[*source], EpochRule::kNext, 0);
    co_return co_await opening;
  }

  const std::vector<Link> links = co_await Fence(endpoint, places, epoch + 1, answers);
  source = ChooseAmongQuorum(places, answers);
  absl::StatusOr<Link> whole = source.ok() ? absl::UnknownError("") : source.status();
  if (source.ok()) whole = co_await Assemble(endpoint, places, links, answers, *source);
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
