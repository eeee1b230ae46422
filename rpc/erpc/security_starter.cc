// Linking this file makes FLIT_ERPC_KEY_FILE work.

#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/settings.h"
#include "flit/rpc/security/keyring.h"

namespace erpc::internal {
namespace {

flit::KeyChoice LoadKeys(const std::string& path) {
  const absl::StatusOr<flit::Keyring> keyring = flit::Keyring::Load(path);
  ThrowIfError(keyring.status(), "FLIT_ERPC_KEY_FILE");
  return *keyring;
}

[[maybe_unused]] const bool kAdded = SetKeyLoader(LoadKeys);

}  // namespace
}  // namespace erpc::internal
