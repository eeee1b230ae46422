// Parses the file of `flit-pm serve --grants`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/pm/service.h"

namespace flit::pm::cli {

// Each line is "KEY REGION r|rw [OFFSET LENGTH]", about one of `regions`. An error names the line.
absl::StatusOr<std::vector<Grant>> ParseGrants(std::string_view text,
                                               std::span<const RegionSpec> regions);
absl::StatusOr<std::vector<Grant>> ReadGrantsFile(const std::string& path,
                                                  std::span<const RegionSpec> regions);

}  // namespace flit::pm::cli
