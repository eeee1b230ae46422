// `flit-masstree put`, `get` and `delete`.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/masstree/cli/blocking.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/connection.h"
#include "flit/apps/masstree/cli/escapes.h"
#include "flit/apps/support/errors.h"

namespace flit::masstree::cli {
namespace {

struct OperationFlags : KeyedFlags {
  std::string key;
  std::string value;
  bool value_is_path = false;
};

using Action = absl::Status (*)(const OperationFlags&, BlockingClient);

absl::Status EmitJson(const OperationFlags& flags, bool found, const std::string& more = "") {
  if (!flags.json) return absl::OkStatus();
  return apps::Emit(absl::StrCat("{", JsonMember("key", flags.key),
                                 ",\"found\":", found ? "true" : "false", more, "}\n"));
}

absl::Status ReportAbsent(const OperationFlags& flags) {
  absl::Status status = EmitJson(flags, false);
  status.Update(apps::PlainFailure(absl::StrCat("'", flags.key, "': the key is absent")));
  return status;
}

absl::Status Put(const OperationFlags& flags, BlockingClient client) {
  const absl::StatusOr<bool> found = client.Put(flags.key, flags.value);
  return found.ok() ? EmitJson(flags, *found) : found.status();
}

absl::Status Get(const OperationFlags& flags, BlockingClient client) {
  const absl::StatusOr<std::optional<std::string>> value = client.Get(flags.key);
  if (!value.ok()) return value.status();
  if (!value->has_value()) return ReportAbsent(flags);
  return flags.json ? EmitJson(flags, true, "," + JsonMember("value", **value))
                    : apps::Emit(**value + "\n");
}

absl::Status Delete(const OperationFlags& flags, BlockingClient client) {
  const absl::StatusOr<bool> found = client.Delete(flags.key);
  if (!found.ok()) return found.status();
  return *found ? EmitJson(flags, true) : ReportAbsent(flags);
}

absl::Status RunOperation(OperationFlags& flags, Action action) {
  absl::Status status = flags.Decode("KEY", flags.key);
  if (status.ok()) {
    status = flags.value_is_path ? apps::ReplaceByContents(flags.value, kMaxValueBytes)
                                 : flags.Decode("VALUE", flags.value);
  }
  if (!status.ok()) return status;
  const absl::Status sizes = CheckSizes(flags.key.size(), flags.value.size());
  if (!sizes.ok()) return apps::UsageError(std::string(sizes.message()));
  return flags.WithClient(
      [&](Endpoint& endpoint, Client& client) { return action(flags, {endpoint, client}); });
}

std::pair<apps::Command, OperationFlags*> Add(apps::Program& program, const std::string& name,
                                              const std::string& description, Action action) {
  const auto flags = std::make_shared<OperationFlags>();
  apps::Command command =
      program.Add(name, description, [flags, action] { return RunOperation(*flags, action); });
  command.Operand("KEY", flags->key, "After --, this and what follows may start with a dash");
  flags->AddTo(command);
  return {command, flags.get()};
}

}  // namespace

void AddKeyCommands(apps::Program& program) {
  auto [put, flags] = Add(program, "put", "Store a value", Put);
  put.Operand("VALUE", flags->value, "What to store");
  put.Flag("--file", flags->value_is_path, "VALUE names a file to store; - is standard input");

  Add(program, "get", "Print a key's value and a newline; status 1 if it is absent", Get);
  Add(program, "delete", "Remove a key; status 1 if it is absent", Delete);
}

}  // namespace flit::masstree::cli
