// Pre-shared keys, which authenticate and encrypt an endpoint's sessions.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/options.h"

namespace flit {

namespace internal::security {
class KeyStore;
}

// Named pre-shared keys, for EndpointOptions::keys. Copies share the keys, and so do the endpoints
// that were given one: each follows a change from its next poll. Thread-safe.
//
// A server accepts any of the keys. A client offers the one added last, and if that is refused, up
// to seven before it. An empty keyring lets nobody in. Where OpenSSL refuses an algorithm that keys
// need, as in FIPS mode, none can be added: FAILED_PRECONDITION. docs/security.md has the rest.
class Keyring {
 public:
  static constexpr size_t kKeyBytes = 32;

  Keyring();
  Keyring(const Keyring&) = default;
  Keyring& operator=(const Keyring&) = default;

  // Reads a key file. An error names the line, and never quotes it.
  static absl::StatusOr<Keyring> Load(const std::string& path);

  // Replaces the keys with the file's, in its order. Sessions whose keys are still there carry on.
  // An error changes nothing.
  absl::Status Reload(const std::string& path) const;

  // `key` is kKeyBytes random bytes, never a password. A name is 1 to 48 letters, digits and
  // ". _ @ -", and stays on this host. ALREADY_EXISTS: the name or the key is there already.
  absl::Status Add(std::string_view name, std::span<const std::byte> key) const;

  // Ends the key's sessions.
  absl::Status Remove(std::string_view name) const;

  // Oldest first.
  std::vector<std::string> names() const;

  operator KeyChoice() const;

 private:
  std::shared_ptr<internal::security::KeyStore> store_;
};

// Writes a file of one new key, which only its owner can read. It never replaces a file.
absl::Status GenerateKeyFile(const std::string& path, std::string_view name);

}  // namespace flit
