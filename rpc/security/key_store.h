// The keys behind a Keyring. Thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "flit/base/fork.h"
#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/security/key_file.h"

namespace flit::internal::security {

// Every SharedKey points to one of these.
struct StoredKey : PresharedKey {
  explicit StoredKey(const NamedSecret& named);

  Secret psk;
};

class KeyStore {
 public:
  absl::Status Add(const NamedSecret& named);
  absl::Status Remove(std::string_view name);
  // No two of `keys` have one name or one secret.
  void Replace(std::span<const NamedSecret> keys);

  // A number that changes whenever the keys do.
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }
  std::vector<SharedKey> Newest(size_t most);
  SharedKey Find(uint64_t id);

 private:
  std::atomic<uint64_t> generation_ = 0;

  alignas(64) ForkSafeMutex mutex_;
  std::vector<std::shared_ptr<StoredKey>> keys_;  // Oldest first.
  absl::flat_hash_map<uint64_t, std::shared_ptr<StoredKey>> by_id_;
};

}  // namespace flit::internal::security
