// `flit-raft backup`.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/disk/file_io.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/connection.h"
#include "flit/apps/raft/storage/backup.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {
namespace {

struct BackupFlags : apps::ClientFlags {
  std::string file;
};

// A new backup may replace only an earlier one, or an empty file.
absl::Status CheckReplaceable(const std::string& path) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0)
    return errno == ENOENT ? absl::OkStatus() : apps::SystemError(path);
  if (S_ISREG(facts.st_mode)) {
    absl::StatusOr<apps::Input> input = apps::Input::Open(path);
    const absl::StatusOr<std::string> start =
        input.ok() ? input->Read(kBackupMagic.size()) : input.status();
    if (!start.ok() || start->empty() || *start == kBackupMagic) return start.status();
  }
  return absl::AlreadyExistsError(path + " exists, and is not a backup, so it is left as it is");
}

// Writes what the leader sends to a file that is still nameless to its user.
class BackupWriter {
 public:
  BackupWriter(const internal::UniqueFd& file, const std::string& name)
      : file_(file), name_(name) {}

  absl::Status Begin(Index index) {
    index_ = index;
    keys_ = bytes_ = 0;
    return ftruncate(file_.get(), 0) == 0 ? Append(encoder_.Begin(index))
                                          : apps::SystemError(name_);
  }
  absl::Status Add(std::string_view piece) {
    if (!ForEachPair(piece, [this](auto&&...) { ++keys_; })) return MalformedAnswer();
    return Append(encoder_.Add(piece));
  }
  absl::Status End() {
    const absl::Status status = Append(encoder_.End());
    return status.ok() ? apps::WithContext(name_, apps::SyncData(file_)) : status;
  }

  apps::Report Describe() const {
    apps::Report report;
    report.Set("index", index_);
    report.Set("keys", keys_);
    report.Set("bytes", bytes_);
    return report;
  }

 private:
  absl::Status Append(const std::string& bytes) {
    const uint64_t offset = std::exchange(bytes_, bytes_ + bytes.size());
    return apps::WithContext(name_, apps::WriteAt(file_, offset, apps::AsBytes(bytes)));
  }

  const internal::UniqueFd& file_;
  const std::string& name_;
  BackupEncoder encoder_;
  Index index_ = 0;
  uint64_t keys_ = 0;
  uint64_t bytes_ = 0;
};

absl::Status TakeBackup(const BackupFlags& flags) {
  if (flags.file.empty() || flags.file == "-")
    return apps::UsageError("a backup needs a file, since it starts over if the leader fails");
  if (absl::Status status = CheckReplaceable(flags.file); !status.ok()) return status;
  std::error_code error;
  const std::string path = std::filesystem::weakly_canonical(flags.file, error);
  if (error) return absl::InvalidArgumentError(flags.file + ": " + error.message());
  apps::CatchStopSignals();
  std::string partial = path + ".partial-XXXXXX";
  const internal::UniqueFd file(mkostemp(partial.data(), O_CLOEXEC));
  if (!file.valid()) return apps::SystemError("cannot create " + flags.file);
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };

  BackupWriter writer(file, flags.file);
  std::optional<absl::Status> end;
  absl::Status status = WithClient(flags, [&](apps::Client& link, Client& client) {
    client.Scan("", /*with_values=*/true, std::bind_front(&BackupWriter::Begin, &writer),
                std::bind_front(&BackupWriter::Add, &writer),
                [&](const absl::Status& last) { end = last; });
    while (!end && !apps::StopRequested()) link.endpoint.RunOnce(std::chrono::milliseconds(50));
    return end.value_or(absl::CancelledError("interrupted"));
  });
  if (status.ok()) status = writer.End();
  if (status.ok() && rename(partial.c_str(), path.c_str()) != 0)
    status = apps::SystemError(flags.file);
  if (status.ok()) status = apps::WithContext(flags.file, apps::SyncParentOf(path));
  if (status.ok()) writer.Describe().Print(flags.json);
  return status;
}

}  // namespace

void AddBackupCommand(apps::Program& program) {
  auto [command, flags] = program.Add(
      "backup", "Copy a live cluster's data, as it was at one moment, to a file", TakeBackup);
  command.Operand("FILE", flags->file,
                  "An earlier backup there is replaced once the new one is whole");
  flags->AddJsonTo(command);
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::raft::cli
