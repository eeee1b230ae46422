// Reads and checks lists of replicas.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace flit::internal {

inline constexpr size_t kMostReplicas = 10'000;

// INVALID_ARGUMENT for a malformed address, or too many.
absl::Status CheckAddresses(const std::vector<std::string>& addresses);

// Gives at least one address. An error names the file, and the line if it is about one.
absl::StatusOr<std::vector<std::string>> ReadAddressFile(const std::string& path);

}  // namespace flit::internal
