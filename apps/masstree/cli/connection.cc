#include "flit/apps/masstree/cli/connection.h"

#include <utility>

#include "flit/apps/common/errors.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/escapes.h"

namespace flit::masstree::cli {

void ConnectionFlags::AddTo(apps::Command& command) {
  ClientFlags::AddTo(command, kDefaultPort);
  AddJsonTo(command);
}

absl::Status ConnectionFlags::WithClient(
    const std::function<absl::Status(Endpoint&, Client&)>& use) const {
  if (connect.size() > 1) {
    return apps::UsageError("--connect takes one address here: any thread has all the keys");
  }
  absl::StatusOr<apps::Client> link = Start();
  if (!link.ok()) return link.status();
  Client client(link->endpoint, link->servers.front());
  return use(link->endpoint, client);
}

void KeyedFlags::AddTo(apps::Command& command) {
  command.Flag("--escaped", escaped, R"(Read \t, \n, \r, \\, \" and \xHH in keys and values)");
  ConnectionFlags::AddTo(command);
}

absl::Status KeyedFlags::Decode(const std::string& name, std::string& word) const {
  if (!escaped) return absl::OkStatus();
  absl::StatusOr<std::string> bytes = Unescape(word);
  if (!bytes.ok()) return apps::UsageError(name + ": " + std::string(bytes.status().message()));
  word = *std::move(bytes);
  return absl::OkStatus();
}

}  // namespace flit::masstree::cli
