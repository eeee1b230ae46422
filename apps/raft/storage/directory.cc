#include "flit/apps/raft/storage/directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "flit/apps/disk/file_io.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/errors.h"

namespace flit::raft {
namespace {

class RealFile final : public File {
 public:
  explicit RealFile(internal::UniqueFd file) : file_(std::move(file)) {}

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    return apps::WriteAt(file_, offset, apps::AsBytes(bytes));
  }
  absl::Status Sync() override { return apps::SyncData(file_); }

 private:
  const internal::UniqueFd file_;
};

class RealDirectory final : public Directory {
 public:
  explicit RealDirectory(internal::UniqueFd directory) : directory_(std::move(directory)) {}

  absl::StatusOr<std::optional<std::string>> Read(const std::string& name) override {
    const internal::UniqueFd file(openat(directory_.get(), name.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.valid() && errno == ENOENT) return std::nullopt;
    struct stat facts = {};
    if (!file.valid() || fstat(file.get(), &facts) != 0)
      return apps::SystemError("cannot open " + name);
    std::string bytes(facts.st_size, 0);
    const absl::Status status = apps::ReadAt(file, 0, apps::AsWritableBytes(bytes));
    if (!status.ok()) return apps::WithContext(name, status);
    return bytes;
  }

  absl::StatusOr<std::unique_ptr<File>> Create(const std::string& name) override {
    internal::UniqueFd file(
        openat(directory_.get(), name.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file.valid()) return apps::SystemError("cannot create " + name);
    return std::make_unique<RealFile>(std::move(file));
  }

  absl::StatusOr<std::unique_ptr<File>> Reopen(const std::string& name) override {
    internal::UniqueFd file(openat(directory_.get(), name.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.valid() || fsync(directory_.get()) != 0)
      return apps::SystemError("cannot write to " + name);
    return std::make_unique<RealFile>(std::move(file));
  }

  absl::StatusOr<uint64_t> Fingerprint(const std::string& name) override {
    struct statx facts = {};
    if (statx(directory_.get(), name.c_str(), 0, STATX_INO | STATX_BTIME, &facts) != 0)
      return apps::SystemError("cannot examine " + name);
    // Inode numbers are reused, so the creation time is included where the file system has one.
    if ((facts.stx_mask & STATX_BTIME) == 0) return facts.stx_ino;
    return facts.stx_ino ^
           (static_cast<uint64_t>(facts.stx_btime.tv_sec) << 32 | facts.stx_btime.tv_nsec);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const int directory = directory_.get();
    if (renameat(directory, from.c_str(), directory, to.c_str()) == 0 && fsync(directory) == 0) {
      return absl::OkStatus();
    }
    return apps::SystemError("cannot replace " + to);
  }

  void Remove(const std::string& name) override { unlinkat(directory_.get(), name.c_str(), 0); }
  bool outlasts_power() const override { return !apps::IsInVolatileMemory(directory_); }

 private:
  const internal::UniqueFd directory_;
};

absl::Status MakeDurably(const std::filesystem::path& path) {
  if (path.empty() || access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  if (absl::Status status = MakeDurably(path.parent_path()); !status.ok()) return status;
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return apps::SystemError("cannot make it");
  return apps::SyncParentOf(path);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Directory>> OpenDirectory(const std::string& path) {
  if (absl::Status status = MakeDurably(path); !status.ok()) return status;
  internal::UniqueFd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory.valid()) return apps::SystemError("cannot open it");
  if (absl::Status status = apps::LockExclusively(directory); !status.ok()) return status;
  return std::make_unique<RealDirectory>(std::move(directory));
}

}  // namespace flit::raft
