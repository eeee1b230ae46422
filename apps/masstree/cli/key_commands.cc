// `flit-masstree put`, `get` and `delete`.

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/key_operands.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/masstree/cli/blocking.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/connection.h"
#include "flit/apps/support/errors.h"

namespace flit::masstree::cli {
namespace {

struct OperationFlags : KeyedFlags, apps::KeyOperands {
  using Action = absl::Status (*)(const OperationFlags&, BlockingClient);
  absl::Status Run(Action action);
};

absl::Status EmitJson(const OperationFlags& flags, bool found, const std::string& more = "") {
  if (!flags.json) return absl::OkStatus();
  return apps::Emit(absl::StrCat("{", apps::JsonMember("key", flags.key),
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
  return flags.json ? EmitJson(flags, true, "," + apps::JsonMember("value", **value))
                    : apps::Emit(flags.AsOutput(**value));
}

absl::Status Delete(const OperationFlags& flags, BlockingClient client) {
  const absl::StatusOr<bool> found = client.Delete(flags.key);
  if (!found.ok()) return found.status();
  return *found ? EmitJson(flags, true) : ReportAbsent(flags);
}

absl::Status OperationFlags::Run(Action action) {
  if (is_raw && json) return apps::UsageError("--raw excludes --json");
  absl::Status status = Decode("KEY", key);
  if (status.ok()) {
    status =
        value_is_path ? apps::ReplaceByContents(value, kMaxValueBytes) : Decode("VALUE", value);
  }
  if (!status.ok()) return status;
  const absl::Status sizes = CheckSizes(key.size(), value.size());
  if (!sizes.ok()) return apps::UsageError(std::string(sizes.message()));
  return WithClient(
      [&](Endpoint& endpoint, Client& client) { return action(*this, {endpoint, client}); });
}

}  // namespace

void AddKeyCommands(apps::Program& program) {
  apps::AddPutGetDelete<OperationFlags>(program, Put, Get, Delete);
}

}  // namespace flit::masstree::cli
