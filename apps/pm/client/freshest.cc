#include "flit/apps/pm/client/freshest.h"

#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace flit::pm::internal {
namespace {

absl::Status Refuse(const Place& place, const std::string& why) {
  return absl::FailedPreconditionError(absl::StrCat("the region on ", place.address, " ", why));
}

// Orders replicas by freshness. Before any has been stamped, a region with data comes first.
auto Rank(const Description& region) {
  return std::tuple(region.stamp.freshness(), !region.stamp.repairing, region.written);
}

}  // namespace

size_t QuorumOf(std::span<const Place> places) {
  const OpenOptions& options = places.front().options;
  if (options.quorum != 0) return options.quorum;
  return options.access == Access::kRead ? places.size() / 2 + 1 : places.size();
}

absl::Status CheckBelongs(const Place& place, const Description& region,
                          const Description& member) {
  if (region.durability == Durability::kNone) return Refuse(place, "is in volatile memory");
  if (region.size != member.size) {
    return Refuse(place, absl::StrCat("has ", region.size, " bytes, and another ", member.size));
  }
  if (region.stamp.set == 0 && region.written) return Refuse(place, "holds data of its own");
  if (region.stamp.set != 0 && region.stamp.set != member.stamp.set) {
    return Refuse(place, "is a replica of another region");
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> ChooseFreshest(std::span<const Place> places, const Answers& answers) {
  std::optional<size_t> best;
  size_t members = 0;
  size_t present = 0;
  absl::Status absent;
  for (size_t i = 0; i < answers.size(); ++i) {
    const absl::StatusOr<Description>& answer = answers[i];
    if (!answer.ok()) {
      absent.Update({answer.status().code(),
                     absl::StrCat(places[i].address, ": ", answer.status().message())});
      continue;
    }
    ++present;
    if (answer->stamp.generation != 0) ++members;
    if (!best || Rank(*answer) > Rank(*answers[*best])) best = i;
  }
  if (!best) return absent;

  const Description& freshest = *answers[*best];
  if (freshest.durability == Durability::kNone)
    return Refuse(places[*best], "is in volatile memory");
  if (freshest.stamp.set != 0 && freshest.stamp.replicas != places.size()) {
    return Refuse(places[*best], absl::StrCat("is one of ", freshest.stamp.replicas,
                                              " replicas, not of ", places.size()));
  }
  for (size_t i = 0; i < answers.size(); ++i) {
    if (i == *best || !answers[i].ok()) continue;
    if (absl::Status status = CheckBelongs(places[i], *answers[i], freshest); !status.ok())
      return status;
  }
  // Every acknowledged write reached a majority. A blank region may have replaced one of those
  // replicas, so it does not count towards the majority.
  if (2 * members <= places.size() && !absent.ok()) {
    const char* const need =
        members == 0 ? "the first opening needs every replica; " : "too few replicas answered; ";
    return absl::Status(
        absl::IsDeadlineExceeded(absent) ? absl::StatusCode::kUnavailable : absent.code(),
        absl::StrCat(need, absent.message()));
  }
  if (freshest.stamp.repairing) {
    return absl::UnavailableError(absl::StrCat(
        places[*best].address, " was left half repaired, and no replica as fresh has answered"));
  }
  if (present < QuorumOf(places)) {
    return absl::UnavailableError(
        absl::StrCat(QuorumOf(places), " replicas are needed; ", absent.message()));
  }
  return *best;
}

}  // namespace flit::pm::internal
