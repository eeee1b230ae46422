// The flags with which flit-masstree's commands reach a server.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "flit/apps/masstree/client.h"
#include "flit/apps/startup/client_flags.h"

namespace flit::masstree::cli {

struct ConnectionFlags : apps::ClientFlags {
  void AddTo(apps::Command& command);

  // Starts the device, so call it once.
  absl::Status WithClient(const std::function<absl::Status(Endpoint&, Client&)>& use) const;
};

// The same for a command that takes a key as an argument.
struct KeyedFlags : ConnectionFlags {
  void AddTo(apps::Command& command);

  // Turns a word into the bytes that it stands for.
  absl::Status Decode(const std::string& name, std::string& word) const;

  bool escaped = false;
};

}  // namespace flit::masstree::cli
