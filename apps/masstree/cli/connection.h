#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "flit/apps/common/client_flags.h"
#include "flit/apps/masstree/client.h"

namespace flit::masstree::cli {

// What every command that calls a server takes.
struct ConnectionFlags : apps::ClientFlags {
  void AddTo(apps::Command& command);

  // Starts the device, so call it once.
  absl::Status WithClient(const std::function<absl::Status(Endpoint&, Client&)>& use) const;
};

// The same for a command with a key among its words.
struct KeyedFlags : ConnectionFlags {
  void AddTo(apps::Command& command);

  // Turns a word into the bytes that it stands for.
  absl::Status Decode(const std::string& name, std::string& word) const;

  bool escaped = false;
};

}  // namespace flit::masstree::cli
