#include "flit/rpc/security/keyring.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/security/endpoint_crypto.h"
#include "flit/rpc/security/key_file.h"
#include "flit/rpc/security/noise.h"

namespace flit {

namespace security = internal::security;

Keyring::Keyring() : store_(std::make_shared<security::KeyStore>()) {}

absl::StatusOr<Keyring> Keyring::Load(const std::string& path) {
  const Keyring keyring;
  if (absl::Status status = keyring.Reload(path); !status.ok()) return status;
  return keyring;
}

absl::Status Keyring::Reload(const std::string& path) const {
  if (absl::Status status = security::CheckAlgorithms(); !status.ok()) return status;
  const absl::StatusOr<std::vector<security::NamedSecret>> keys = security::ReadKeyFile(path);
  if (keys.ok()) store_->Replace(*keys);
  return keys.status();
}

absl::Status Keyring::Add(std::string_view name, std::span<const std::byte> key) const {
  if (absl::Status status = security::CheckKeyName(name); !status.ok()) return status;
  if (key.size() != kKeyBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a key has ", kKeyBytes, " bytes, not ", key.size()));
  }
  if (absl::Status status = security::CheckAlgorithms(); !status.ok()) return status;
  security::NamedSecret named{std::string(name)};
  std::ranges::copy(key, named.secret.begin());
  return store_->Add(named);
}

absl::Status Keyring::Remove(std::string_view name) const { return store_->Remove(name); }

std::vector<std::string> Keyring::names() const {
  std::vector<std::string> names;
  for (const internal::SharedKey& key : store_->Newest(SIZE_MAX)) names.push_back(key->name);
  std::ranges::reverse(names);
  return names;
}

Keyring::operator KeyChoice() const {
  return KeyChoice(std::make_shared<security::StoredKeySource>(store_));
}

absl::Status GenerateKeyFile(const std::string& path, std::string_view name) {
  if (absl::Status status = security::CheckKeyName(name); !status.ok()) return status;
  const security::FailureTrap trap;
  const security::Secret secret = security::DrawSecret();
  return trap.status().ok() ? security::WriteKeyFile(path, {std::string(name), secret})
                            : trap.status();
}

}  // namespace flit
