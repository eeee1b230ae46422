// Parses the file of `flit-pm serve --grants`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/pm/service.h"

namespace flit::pm::cli {

// Each line is "KEY REGION r|rw [OFFSET LENGTH]", about one of `regions`. An error names the line.
absl::StatusOr<std::vector<Grant>> ReadGrantsFile(const std::string& path,
                                                  std::span<const RegionSpec> regions);

}  // namespace flit::pm::cli
