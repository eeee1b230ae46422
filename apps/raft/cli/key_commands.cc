// `flit-raft put`, `get`, `delete`, `cas` and `create`.

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/key_operands.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/connection.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/later.h"

namespace flit::raft::cli {
namespace {

struct OperationFlags : apps::ClientFlags, apps::KeyOperands {
  using Action = absl::Status (*)(const OperationFlags&, Endpoint&, Client&);
  void AddTo(apps::Command& command) { ClientFlags::AddTo(command, kDefaultPort); }
  absl::Status Run(Action action);

  std::string expected;
};

absl::Status Put(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  return apps::Block<absl::Status>(
      endpoint, [&](auto done) { client.Put(flags.key, flags.value, std::move(done)); });
}

absl::Status Get(const OperationFlags& flags, Endpoint& endpoint, Client& client) {
  const auto value = apps::Block<absl::StatusOr<std::string>>(
      endpoint, [&](auto done) { client.Get(flags.key, std::move(done)); });
  return value.ok() ? apps::Emit(flags.AsOutput(*value)) : value.status();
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

absl::Status OperationFlags::Run(Action action) {
  if (value_is_path) {
    if (absl::Status status = apps::ReplaceByContents(value, kMaxValueBytes); !status.ok())
      return status;
  }
  const absl::Status sizes = CheckSizes({.key = key, .value = value, .expected = expected});
  if (!sizes.ok()) return apps::UsageError(std::string(sizes.message()));
  absl::Status status = WithClient(*this, [&](apps::Client& link, Client& client) {
    return action(*this, link.endpoint, client);
  });
  if (!absl::IsNotFound(status) && !absl::IsFailedPrecondition(status)) return status;
  return apps::PlainFailure(absl::StrCat("'", key, "': ", status.message()));
}

}  // namespace

void AddKeyCommands(apps::Program& program) {
  apps::AddPutGetDelete<OperationFlags>(program, Put, Get, Delete);
  auto [cas, cas_flags] = apps::AddKeyCommand<OperationFlags>(
      program, "cas", "Replace a value if it is the one expected; status 1 if not", Swap);
  cas.Operand("EXPECTED", cas_flags->expected, "What the key must hold");
  cas_flags->AddValueTo(cas, "NEW");

  auto [create, create_flags] = apps::AddKeyCommand<OperationFlags>(
      program, "create", "Store a value only if the key is absent; status 1 if not", Create);
  create_flags->AddValueTo(create);
}

}  // namespace flit::raft::cli
