#include "flit/apps/masstree/cli/connection.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/support/errors.h"

namespace flit::masstree::cli {

void ConnectionFlags::AddTo(apps::Command& command) {
  AddForOneServerTo(
      command, kDefaultPort,
      absl::StrCat("Any dispatch thread of the server, if not 127.0.0.1:", kDefaultPort));
  AddJsonTo(command);
}

absl::Status ConnectionFlags::WithClient(
    const std::function<absl::Status(Endpoint&, Client&)>& use) const {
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
  absl::StatusOr<std::string> bytes = apps::Unescape(word);
  if (!bytes.ok()) return apps::UsageError(name + ": " + std::string(bytes.status().message()));
  word = *std::move(bytes);
  return absl::OkStatus();
}

}  // namespace flit::masstree::cli
