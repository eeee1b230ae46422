// The key file, whose format docs/security.md gives. No error quotes any of it, since a key may be
// anywhere on a malformed line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/rpc/security/primitives.h"

namespace flit::internal::security {

struct NamedSecret {
  std::string name;
  Secret secret;
};

absl::Status CheckKeyName(std::string_view name);

// On success there is at least one key, and no name or secret appears twice.
absl::StatusOr<std::vector<NamedSecret>> ParseKeyFile(std::string_view text);
absl::StatusOr<std::vector<NamedSecret>> ReadKeyFile(const std::string& path);

absl::Status WriteKeyFile(const std::string& path, const NamedSecret& key);

}  // namespace flit::internal::security
