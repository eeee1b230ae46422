// Decides which part of a region a key may read or write.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/pm/service.h"

namespace flit::pm::internal {

// What a handle may do.
struct Rights {
  std::string key;  // Empty on an endpoint without keys.
  std::string region;
  Access access = Access::kRead;
  Range range;
};

// OK, or what is wrong with a grant.
absl::Status CheckGrants(const std::vector<Grant>& grants, const std::vector<RegionSpec>& regions);

// The range that `key` gets for asking: `wanted`, or without that the longest. `size` is the
// region's.
absl::StatusOr<Range> Authorise(const std::vector<Grant>& grants, const std::string& key,
                                const std::string& region, uint64_t size, Access access,
                                std::optional<Range> wanted);

}  // namespace flit::pm::internal
