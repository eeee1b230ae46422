// `flit-raft put`, `get`, `delete`, `cas` and `create`.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/client/client.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/later.h"

namespace flit::raft::cli {
namespace {

struct OperationFlags : apps::ClientFlags {
  void AddValueTo(apps::Command& command, const std::string& name) {
    command.Operand(name, value, "What to store");
    command.Flag("--file", value_is_path, name + " names a file to store; - is standard input");
  }

  std::string key;
  std::string expected;
  std::string value;
  bool value_is_path = false;
};

using Action = absl::Status (*)(const OperationFlags&, Endpoint&, Client&);

absl::Status Put(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  return apps::Block<absl::Status>(
      endpoint, [&](auto done) { client.Put(flags.key, flags.value, std::move(done)); });
}

absl::Status Get(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  const auto value = apps::Block<absl::StatusOr<std::string>>(
      endpoint, [&](auto done) { client.Get(flags.key, std::move(done)); });
  return value.ok() ? apps::Emit(*value + "\n") : value.status();
}

absl::Status Delete(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  return apps::Block<absl::Status>(endpoint,
                                   [&](auto done) { client.Delete(flags.key, std::move(done)); });
}

absl::Status Swap(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  return apps::Block<absl::Status>(endpoint, [&](auto done) {
    client.CompareAndSwap(flags.key, flags.expected, flags.value, std::move(done));
  });
}

absl::Status Create(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  const auto status = apps::Block<absl::Status>(endpoint, [&](auto done) {
    client.CompareAndSwap(flags.key, std::nullopt, flags.value, std::move(done));
  });
  return absl::IsFailedPrecondition(status) ? absl::FailedPreconditionError("the key exists")
                                            : status;
}

absl::Status Run(OperationFlags& flags, Action action) {
  if (flags.value_is_path) {
    if (absl::Status status = apps::ReplaceByContents(flags.value, kMaxValueBytes); !status.ok())
      return status;
  }
  const absl::Status sizes =
      CheckSizes({.key = flags.key, .value = flags.value, .expected = flags.expected});
  if (!sizes.ok()) return apps::UsageError(std::string(sizes.message()));
  absl::StatusOr<apps::Client> link = flags.Start();
  if (!link.ok()) return link.status();
  Client client(link->endpoint, link->servers, flags.timeout);
  absl::Status status = action(flags, link->endpoint, client);
  if (!absl::IsNotFound(status) && !absl::IsFailedPrecondition(status)) return status;
  return apps::PlainFailure(absl::StrCat("'", flags.key, "': ", status.message()));
}

std::pair<apps::Command, OperationFlags*> Add(apps::Program& program, const std::string& name,
                                              const std::string& description, Action action) {
  const auto flags = std::make_shared<OperationFlags>();
  apps::Command command =
      program.Add(name, description, [flags, action] { return Run(*flags, action); });
  command.Operand("KEY", flags->key, "After --, this and what follows may start with a dash");
  flags->AddTo(command, kDefaultPort);
  return {command, flags.get()};
}

}  // namespace

void AddKeyCommands(apps::Program& program) {
  auto [put, put_flags] = Add(program, "put", "Store a value", Put);
  put_flags->AddValueTo(put, "VALUE");

  Add(program, "get", "Print a key's value and a newline; status 1 if it is absent", Get);
  Add(program, "delete", "Remove a key; status 1 if it is absent", Delete);

  auto [cas, cas_flags] =
      Add(program, "cas", "Replace a value if it is the one expected; status 1 if not", Swap);
  cas.Operand("EXPECTED", cas_flags->expected, "What the key must hold");
  cas_flags->AddValueTo(cas, "NEW");

  auto [create, create_flags] =
      Add(program, "create", "Store a value only if the key is absent; status 1 if not", Create);
  create_flags->AddValueTo(create, "VALUE");
}

}  // namespace flit::raft::cli
