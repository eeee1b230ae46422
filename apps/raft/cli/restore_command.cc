// `flit-raft restore`.

#include <filesystem>
#include <string>
#include <utility>

#include "flit/apps/cli/input.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/node_flags.h"
#include "flit/apps/raft/server/restore.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {
namespace {

struct RestoreFlags : NodeFlags {
  std::string file;
  bool json = false;
};

// The root of a new file system is not quite empty.
absl::Status CheckIsEmpty(const std::string& directory) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::string name = entry.path().filename();
    if (name != "lost+found")
      return absl::FailedPreconditionError("it holds '" + name +
                                           "', and a restore needs an empty directory");
  }
  if (!error || error == std::errc::no_such_file_or_directory) return absl::OkStatus();
  return absl::FailedPreconditionError(error.message());
}

absl::Status RestoreInto(const RestoreFlags& flags, Backup backup) {
  absl::StatusOr<std::unique_ptr<Directory>> directory = OpenDirectory(flags.directory);
  // A node may have used it before the lock was taken.
  const absl::Status status = directory.ok() ? CheckIsEmpty(flags.directory) : directory.status();
  return status.ok() ? Restore(std::move(backup), flags.replica, *std::move(directory)) : status;
}

absl::Status RestoreBackup(const RestoreFlags& flags) {
  if (flags.directory.empty()) return apps::UsageError("give --dir DIRECTORY");
  if (absl::Status status = flags.CheckNode(); !status.ok()) return status;
  if (absl::Status status = CheckIsEmpty(flags.directory); !status.ok())
    return apps::WithContext(flags.directory, status);
  absl::StatusOr<apps::Input> input = apps::Input::Open(flags.file);
  if (!input.ok()) return input.status();
  absl::StatusOr<Backup> backup = ReadBackup([&](size_t bytes) { return input->Read(bytes); });
  if (!backup.ok()) return apps::WithContext(input->name(), backup.status());

  apps::Report report;
  report.Set("index", backup->index);
  report.Set("keys", backup->keys);
  if (absl::Status status = RestoreInto(flags, *std::move(backup)); !status.ok())
    return apps::WithContext(flags.directory, status);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace

void AddRestoreCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "restore", "Make a node of a new cluster from a backup, for serve to start", RestoreBackup);
  command.Operand("FILE", flags->file, "The backup; - is standard input");
  flags->AddNodeTo(command);
  command.Require("--id");
  command.Require("--peers");
  command.Flag("--json", flags->json, "Print one JSON object");
}

}  // namespace flit::raft::cli
