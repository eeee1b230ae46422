#include "flit/apps/pm/server/grants.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/protocol/wire.h"

namespace flit::pm::internal {

absl::Status CheckGrants(const std::vector<Grant>& grants, const std::vector<RegionSpec>& regions) {
  for (const Grant& grant : grants) {
    const auto region = std::ranges::find(regions, grant.region, &RegionSpec::name);
    absl::Status status = region == regions.end()
                              ? absl::NotFoundError("there is no such region")
                              : CheckWithin({0, region->size}, grant.range.value_or(Range()));
    if (grant.key.empty()) status = absl::InvalidArgumentError("it names no key");
    if (status.ok()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the grant to ", grant.key, " on ", grant.region, ": ", status.message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Range> Authorise(const std::vector<Grant>& grants, const std::string& key,
                                const std::string& region, uint64_t size, Access access,
                                std::optional<Range> wanted) {
  const Range whole = {0, size};
  std::optional<Range> best;
  bool known = key.empty();
  if (key.empty()) best = wanted.value_or(whole);
  for (const Grant& grant : grants) {
    if (key.empty() || grant.key != key || grant.region != region) continue;
    known = true;
    const Range granted = grant.range.value_or(whole);
    if (grant.access < access || (wanted && !granted.Contains(*wanted))) continue;
    if (!best || granted.length > best->length) best = wanted.value_or(granted);
  }
  // A key that has no grant on the region must not learn its size from the error.
  if (known && wanted && !whole.Contains(*wanted)) return CheckWithin(whole, *wanted);
  if (best) return *best;
  const std::string part =
      wanted ? absl::StrCat(wanted->length, " bytes at offset ", wanted->offset, " of ") : "";
  return absl::PermissionDeniedError(absl::StrCat("the key ", key, " has no grant to ",
                                                  access == Access::kRead ? "read " : "write ",
                                                  part, "region ", region));
}

}  // namespace flit::pm::internal
