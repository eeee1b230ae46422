#include "flit/apps/disk/file_io.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "flit/apps/support/errors.h"

namespace flit::apps {

absl::Status ReadAt(const internal::UniqueFd& file, uint64_t offset, std::span<std::byte> into) {
  while (!into.empty()) {
    const ssize_t count = pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SystemError("cannot read");
    if (count == 0) return absl::DataLossError("cannot read: the file has been cut short");
    into = into.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status WriteAt(const internal::UniqueFd& file, uint64_t offset,
                     std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SystemError("cannot write");
    bytes = bytes.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status SyncData(const internal::UniqueFd& file) {
  return fdatasync(file.get()) == 0 ? absl::OkStatus() : SystemError("the sync failed");
}

absl::Status SyncParentOf(const std::string& path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  const std::string parent = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  const internal::UniqueFd directory(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory.valid() && fsync(directory.get()) == 0) return absl::OkStatus();
  return SystemError("cannot sync its directory");
}

absl::Status LockExclusively(const internal::UniqueFd& file) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  if (errno != EWOULDBLOCK) return SystemError("cannot lock it");
  return absl::FailedPreconditionError("it is already being served");
}

}  // namespace flit::apps
