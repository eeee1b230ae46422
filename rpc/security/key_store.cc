#include "flit/rpc/security/key_store.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace flit::internal::security {

// The key's id, filter key and Noise key are all derived from the secret, so that the public id
// tells nothing of the others.
StoredKey::StoredKey(const NamedSecret& named) {
  constexpr std::string_view kSalt = "flit pre-shared key 1";
  Secret labels;
  Hkdf(std::as_bytes(std::span(kSalt)), named.secret, {&psk, &labels});
  name = named.name;
  std::memcpy(&id, labels.data(), sizeof(id));
  std::memcpy(filter_key.data(), labels.data() + sizeof(id), sizeof(filter_key));
}

absl::Status KeyStore::Add(const NamedSecret& named) {
  auto key = std::make_shared<StoredKey>(named);
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(keys_, key->name, &StoredKey::name) != 0) {
    return absl::AlreadyExistsError("there is already a key named " + key->name);
  }
  if (const auto [known, added] = by_id_.emplace(key->id, key); !added) {
    return absl::AlreadyExistsError("that key is already there, as " + known->second->name);
  }
  keys_.push_back(std::move(key));
  ++generation_;
  return absl::OkStatus();
}

absl::Status KeyStore::Remove(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(keys_, name, &StoredKey::name);
  // The error does not quote `name`, which may be a key that was passed by mistake.
  if (found == keys_.end()) return absl::NotFoundError("there is no key of that name");
  (*found)->removed = true;
  by_id_.erase((*found)->id);
  keys_.erase(found);
  ++generation_;
  return absl::OkStatus();
}

void KeyStore::Replace(std::span<const NamedSecret> keys) {
  std::vector<std::shared_ptr<StoredKey>> fresh;
  for (const NamedSecret& named : keys) fresh.push_back(std::make_shared<StoredKey>(named));

  const std::lock_guard lock(mutex_);
  auto former = std::exchange(by_id_, {});
  for (std::shared_ptr<StoredKey>& key : fresh) {
    // Under another name it is another key, since handlers go by names.
    if (const auto same = former.find(key->id);
        same != former.end() && same->second->name == key->name) {
      key = same->second;
      former.erase(same);
    }
    by_id_.emplace(key->id, key);
  }
  for (const auto& [id, key] : former) key->removed = true;
  if (std::exchange(keys_, fresh) != fresh) ++generation_;
}

std::vector<SharedKey> KeyStore::Newest(size_t most) {
  const std::lock_guard lock(mutex_);
  return {keys_.rbegin(), keys_.rbegin() + static_cast<ptrdiff_t>(std::min(most, keys_.size()))};
}

SharedKey KeyStore::Find(uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

}  // namespace flit::internal::security
