// The flags that choose pre-shared keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/apps/cli/command_line.h"
#include "flit/rpc/security/keyring.h"

namespace flit::apps {

// No host name but "localhost" counts, since any other could resolve to a different address later.
bool IsLoopback(const std::string& host);

// --key-file, which is read as the command line is, and --insecure.
struct KeyFlags {
  void AddTo(Command& command);

  // For a server that stores data, which must then pass CheckMayStore before it listens.
  void AddInsecureTo(Command& command);
  absl::Status CheckMayStore(const std::string& listen) const;

  KeyChoice Choice() const { return keyring ? KeyChoice(*keyring) : KeyChoice(); }
  std::vector<std::string> ForChild() const;

  // Reads the key file again, if there is one, and says on stderr what came of it.
  void Reload() const;
  // For a server. From now on, and with a key file, SIGHUP has WaitForStop() read that again.
  void ReloadOnHangup() const;

  std::string path;
  std::optional<Keyring> keyring;
  bool insecure = false;
};

}  // namespace flit::apps
