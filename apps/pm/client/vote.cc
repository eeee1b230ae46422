#include "flit/apps/pm/client/vote.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace flit::pm::internal {
namespace {

constexpr size_t kHashBytes = sizeof(uint64_t);

std::vector<std::string_view> HashesOfChunk(std::span<const std::string> hashes, size_t chunk) {
  std::vector<std::string_view> held;
  for (const std::string_view all : hashes) {
    held.push_back(all.empty() ? all : all.substr(chunk * kHashBytes, kHashBytes));
  }
  return held;
}

size_t Holders(std::span<const size_t> voters, std::span<const std::string_view> held, size_t of) {
  return std::ranges::count_if(voters, [&](size_t voter) { return held[voter] == held[of]; });
}

}  // namespace

uint64_t ChunkBytes(uint64_t region_size) {
  return std::min<uint64_t>(ZoneBytes(region_size), kMostData);
}

bool IsWitness(const Stamp& stale, const Stamp& fresh, const Zones& zones) {
  if (stale.repairing || !fresh.has_zones() || stale.generation < fresh.since) return false;
  // An earlier writer may have left writes on it that only its own stamp could tell of.
  if (!stale.has_zones() && stale.generation != fresh.generation) return false;
  return ((fresh.writing | fresh.missed | stale.writing | stale.missed) & zones).none();
}

Vote::Vote(std::span<const Place> places, const Answers& answers, size_t freshest)
    : places_(places), answers_(answers), freshest_(freshest), stamp_(answers[freshest]->stamp) {
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!IsFreshest(i)) continue;
    const Stamp& other = answers[i]->stamp;
    stamp_.since =
        other.has_zones() && stamp_.has_zones() ? std::max(stamp_.since, other.since) : 0;
    stamp_.writing |= other.writing;
    stamp_.missed |= other.missed;
  }
  if (!stamp_.has_zones()) stamp_.writing = stamp_.missed = {};
}

bool Vote::IsFreshest(size_t replica) const {
  if (!answers_[replica].ok()) return false;
  const Stamp& own = answers_[replica]->stamp;
  return replica == freshest_ ||
         (!own.repairing && own.generation != 0 && own.freshness() == stamp_.freshness());
}

bool Vote::IsPreferred(size_t replica) const {
  return places_[replica].address == places_[replica].options.prefer;
}

absl::StatusOr<Vote::Verdict> Vote::Judge(Range range, std::span<const std::string_view> held,
                                          size_t source) const {
  const Zones zones = ZonesOf(answers_[freshest_]->size, range);
  if ((zones & stamp_.writing).any()) return Verdict{source, Reason::kBeingWritten};
  std::vector<size_t> voters;
  for (size_t i = 0; i < answers_.size(); ++i) {
    if (IsFreshest(i) || (answers_[i].ok() && IsWitness(answers_[i]->stamp, stamp_, zones))) {
      voters.push_back(i);
    }
  }
  // Witnesses alone cannot overrule a voter, since they may all have been restored from one old
  // backup.
  for (const size_t voter : voters) {
    if (IsFreshest(voter) && 2 * Holders(voters, held, voter) > voters.size()) {
      return Verdict{voter, Reason::kMajority};
    }
  }
  std::vector<std::string> addresses;
  for (const size_t voter : voters) {
    if (IsPreferred(voter)) return Verdict{voter, Reason::kPreferred};
    addresses.push_back(places_[voter].address);
  }
  return absl::DataLossError(absl::StrCat(
      "the replicas at ", absl::StrJoin(addresses, " and "), " differ within the ", range.length,
      " bytes from offset ", range.offset,
      ", and no majority shows which is right; nothing was overwritten. Read each one alone, and "
      "name the good one with --prefer (OpenOptions::prefer)"));
}

size_t Vote::LeastOutvoted(std::span<const std::string> hashes) const {
  std::vector<size_t> candidates;
  for (size_t i = 0; i < answers_.size(); ++i) {
    if (IsFreshest(i)) candidates.push_back(i);
  }
  std::vector<uint64_t> outvoted(answers_.size());
  for (size_t chunk = 0; chunk < hashes[freshest_].size() / kHashBytes; ++chunk) {
    const std::vector<std::string_view> held = HashesOfChunk(hashes, chunk);
    size_t most = 0;
    for (const size_t i : candidates) most = std::max(most, Holders(candidates, held, i));
    for (const size_t i : candidates) outvoted[i] += Holders(candidates, held, i) < most ? 1 : 0;
  }
  return std::ranges::min(candidates, {},
                          [&](size_t i) { return std::pair(outvoted[i], !IsPreferred(i)); });
}

absl::StatusOr<Vote::Plan> Vote::JudgeAll(std::span<const std::string> hashes,
                                          uint64_t chunk_bytes) const {
  const uint64_t size = answers_[freshest_]->size;
  Plan plan = {.source = LeastOutvoted(hashes)};
  for (size_t chunk = 0; chunk < hashes[freshest_].size() / kHashBytes; ++chunk) {
    const Range range = {chunk * chunk_bytes, std::min(chunk_bytes, size - chunk * chunk_bytes)};
    const std::vector<std::string_view> held = HashesOfChunk(hashes, chunk);
    const absl::StatusOr<Verdict> verdict = Judge(range, held, plan.source);
    if (!verdict.ok()) return verdict.status();
    // Without zones any difference may be an unfinished write, so the preferred one supplies all.
    if (verdict->reason == Reason::kPreferred && !stamp_.has_zones()) {
      return Plan{.source = verdict->replica};
    }
    if (held[verdict->replica] != held[plan.source])
      plan.patches.push_back({range, verdict->replica});
  }
  return plan;
}

}  // namespace flit::pm::internal
