#include "flit/apps/startup/key_flags.h"

#include <arpa/inet.h>

#include "absl/strings/str_join.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::apps {
bool IsLoopback(const std::string& host) {
  in_addr ipv4{};
  in6_addr ipv6{};
  return host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &ipv4) == 1 &&
          ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET) ||
         (inet_pton(AF_INET6, host.c_str(), &ipv6) == 1 && IN6_IS_ADDR_LOOPBACK(&ipv6));
}

void KeyFlags::AddTo(Command& command) {
  command.Option("--key-file", "FILE", "", "Authenticate and encrypt, with the keys in this file",
                 [this](std::string_view text) {
                   path = text;
                   const absl::StatusOr<Keyring> loaded = Keyring::Load(path);
                   if (loaded.ok()) keyring = *loaded;
                   return loaded.status();
                 });
}

void KeyFlags::AddInsecureTo(Command& command) {
  command.Flag("--insecure", insecure, "Serve other hosts without a key");
  command.Exclusive("--insecure", "--key-file");
}

absl::Status KeyFlags::CheckMayStore(const std::string& listen) const {
  const absl::StatusOr<internal::HostPort> address = internal::ParseHostPort(listen);
  if (!address.ok()) return UsageError(std::string(address.status().message()));
  if (keyring || insecure || IsLoopback(address->host)) return absl::OkStatus();
  return UsageError(
      "anyone who can reach " + listen +
      " could read and change the data; give --key-file (see flit-bench keygen), or --insecure");
}

std::vector<std::string> KeyFlags::ForChild() const {
  if (!keyring) return {};
  return {"--key-file=" + path};
}

void KeyFlags::Reload() const {
  if (!keyring) return;
  const absl::Status status = keyring->Reload(path);
  PrintNote(status.ok() ? "the keys are now " + absl::StrJoin(keyring->names(), ", ")
                        : "the keys are unchanged: " + std::string(status.message()));
}

void KeyFlags::ReloadOnHangup() const {
  if (keyring) OnHangup([flags = *this] { flags.Reload(); });
}

}  // namespace flit::apps
