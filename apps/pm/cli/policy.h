// The server's access rules, as read from the key file and the grants file at one moment.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/pm/service.h"
#include "flit/rpc/security/key_file.h"

namespace flit::pm::cli {

class Policy {
 public:
  // With no `grants_path`, every key gets every region.
  static absl::StatusOr<Policy> Read(const std::string& key_path, const std::string& grants_path,
                                     std::span<const RegionSpec> regions);

  // Only those of keys that are in the key file.
  const std::vector<Grant>& grants() const { return grants_; }
  // The same, without keys whose secret differs from that in `earlier`. Applying this first revokes
  // the handles that were opened with the old secret.
  std::vector<Grant> GrantsKeptFrom(const Policy& earlier) const;

  // For the operator: the keys, the number of grants, and names that are granted but have no key.
  std::string Describe() const;

 private:
  using Key = flit::internal::security::NamedSecret;

  const Key* Find(const std::string& name) const;

  std::vector<Key> keys_;
  std::vector<Grant> grants_;
  std::vector<std::string> missing_keys_;
};

}  // namespace flit::pm::cli
