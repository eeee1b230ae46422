#include "flit/apps/pm/cli/policy.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/pm/cli/grants_file.h"

namespace flit::pm::cli {

absl::StatusOr<Policy> Policy::Read(const std::string& key_path, const std::string& grants_path,
                                    std::span<const RegionSpec> regions) {
  absl::StatusOr<std::vector<Key>> keys = flit::internal::security::ReadKeyFile(key_path);
  if (!keys.ok()) return keys.status();
  Policy policy;
  policy.keys_ = *std::move(keys);
  if (grants_path.empty()) {
    for (const Key& key : policy.keys_) {
      for (const RegionSpec& region : regions) {
        policy.grants_.push_back(
            {.key = key.name, .region = region.name, .access = Access::kReadWrite});
      }
    }
    return policy;
  }

  const absl::StatusOr<std::vector<Grant>> grants = ReadGrantsFile(grants_path, regions);
  if (!grants.ok()) return grants.status();
  for (const Grant& grant : *grants) {
    if (policy.Find(grant.key) != nullptr) {
      policy.grants_.push_back(grant);
    } else if (std::ranges::count(policy.missing_keys_, grant.key) == 0) {
      policy.missing_keys_.push_back(grant.key);
    }
  }
  return policy;
}

std::vector<Grant> Policy::GrantsKeptFrom(const Policy& earlier) const {
  std::vector<Grant> kept = grants_;
  std::erase_if(kept, [&](const Grant& grant) {
    const Key* const before = earlier.Find(grant.key);
    return before == nullptr || !std::ranges::equal(before->secret, Find(grant.key)->secret);
  });
  return kept;
}

std::string Policy::Describe() const {
  std::vector<std::string> names;
  for (const Key& key : keys_) names.push_back(key.name);
  std::string text = absl::StrCat("the keys are now ", absl::StrJoin(names, ", "), ", with ",
                                  grants_.size(), grants_.size() == 1 ? " grant" : " grants");
  if (!missing_keys_.empty()) {
    absl::StrAppend(&text,
                    "; granted, but not in the key file: ", absl::StrJoin(missing_keys_, ", "));
  }
  return text;
}

const Policy::Key* Policy::Find(const std::string& name) const {
  const auto key = std::ranges::find(keys_, name, &Key::name);
  return key == keys_.end() ? nullptr : &*key;
}

}  // namespace flit::pm::cli
