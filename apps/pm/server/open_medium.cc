// Opens a region's file or device, and finds out how durable it is.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/file_io.h"
#include "flit/apps/pm/server/medium.h"
#include "flit/apps/pm/server/metadata.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::internal {
namespace {

constexpr uint64_t kPage = 4096;

Durability Volatile(bool emulated) { return emulated ? Durability::kEmulated : Durability::kNone; }

// devdax is also how Linux offers plain DRAM, and DRAM that memmap= passes off as persistent.
absl::StatusOr<std::unique_ptr<Medium>> OpenDevice(flit::internal::UniqueFd file, dev_t device,
                                                   bool emulated) {
  std::error_code error;
  const std::filesystem::path node = std::filesystem::canonical(
      absl::StrCat("/sys/dev/char/", major(device), ":", minor(device)), error);
  if (std::filesystem::read_symlink(node / "subsystem", error).filename() != "dax") {
    return absl::FailedPreconditionError("it is a device, but not devdax");
  }
  const bool persistent =
      node.string().find("/ndbus") != std::string::npos && !apps::IsVolatileDevice(node);
  return NewMemoryMedium(std::move(file),
                         persistent ? Durability::kPersistentMemory : Volatile(emulated));
}

bool IsOnFsdax(const flit::internal::UniqueFd& file) {
  void* const page = mmap(nullptr, kPage, PROT_READ, MAP_SHARED_VALIDATE | MAP_SYNC, file.get(), 0);
  return page != MAP_FAILED && munmap(page, kPage) == 0;
}

// A file of another length may only be grown, and only to make a region where there is nothing.
absl::Status CheckGrowable(const flit::internal::UniqueFd& file, uint64_t length, uint64_t wanted,
                           const RegionSpec& spec) {
  const Reader read = [&](uint64_t offset, std::span<std::byte> into) {
    return apps::ReadAt(file, offset, into);
  };
  if (length >= kMetadataBytes) {
    const absl::StatusOr<std::optional<Metadata>> metadata = ReadMetadata(read, length);
    if (!metadata.ok()) return metadata.status();
    if (*metadata) return OtherSizeError((*metadata)->size, spec.size);
  }
  if (absl::Status blank = CheckBlank(read, {0, length}); !blank.ok()) return blank;
  if (!spec.create) return NoRegionError(length == 0 ? "it is empty" : "it is blank");
  if (length < wanted) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it has ", length, " bytes, and a region of this size takes ", wanted));
}

absl::StatusOr<std::unique_ptr<Medium>> OpenLocked(flit::internal::UniqueFd file,
                                                   const RegionSpec& spec, bool emulated) {
  struct stat facts = {};
  if (fstat(file.get(), &facts) != 0) return apps::SystemError("cannot examine it");
  if (S_ISCHR(facts.st_mode)) return OpenDevice(std::move(file), facts.st_rdev, emulated);
  if (!S_ISREG(facts.st_mode))
    return absl::FailedPreconditionError("it is neither a file nor devdax");

  const uint64_t length = facts.st_size;
  const uint64_t wanted = (spec.size + kPage - 1) / kPage * kPage + kMetadataBytes;
  if (length != wanted) {
    if (absl::Status status = CheckGrowable(file, length, wanted, spec); !status.ok())
      return status;
  }
  // Allocate now, so that a full disk is reported here rather than in the middle of a write.
  if (const int error = posix_fallocate(file.get(), 0, static_cast<off_t>(wanted)); error != 0) {
    if (length != wanted) std::ignore = ftruncate(file.get(), facts.st_size);
    errno = error;
    return apps::SystemError(absl::StrCat("cannot reserve ", wanted, " bytes"));
  }
  if (fsync(file.get()) != 0) return apps::SystemError("the sync failed");
  if (absl::Status status = apps::SyncParentOf(spec.path); !status.ok()) return status;

  if (apps::IsInVolatileMemory(file)) return NewMemoryMedium(std::move(file), Volatile(emulated));
  if (IsOnFsdax(file)) return NewMemoryMedium(std::move(file), Durability::kPersistentMemory);
  return NewFileMedium(std::move(file), wanted);
}

}  // namespace

absl::StatusOr<OpenedMedium> OpenMedium(const RegionSpec& spec, bool emulated) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOCTTY;
  flit::internal::UniqueFd file(open(spec.path.c_str(), kFlags));
  const bool missing = !file.valid() && errno == ENOENT;
  if (missing && !spec.create) return NoRegionError("it does not exist");
  if (missing)
    file = flit::internal::UniqueFd(open(spec.path.c_str(), kFlags | O_CREAT | O_EXCL, 0600));
  // Move off descriptors 0 to 2. If a program's standard streams are closed, its output would land
  // in the region.
  if (file.valid() && file.get() <= STDERR_FILENO) {
    file = flit::internal::UniqueFd(fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  }
  if (!file.valid()) return apps::SystemError("cannot open it");
  if (absl::Status status = apps::LockExclusively(file); !status.ok()) return status;
  // Check the length, because another server may have used the file before this one got the lock.
  const bool created = missing && lseek(file.get(), 0, SEEK_END) == 0;

  absl::StatusOr<std::unique_ptr<Medium>> medium = OpenLocked(std::move(file), spec, emulated);
  if (medium.ok()) return OpenedMedium{*std::move(medium), created};
  if (created) unlink(spec.path.c_str());
  return medium.status();
}

}  // namespace flit::pm::internal
