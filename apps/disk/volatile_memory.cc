// Finds out whether a file or device would lose its contents in a power cut.

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/apps/disk/file_io.h"

namespace flit::apps {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLoopDevices = 8;

struct Mount {
  std::string source;
  std::vector<std::string> options;  // Those of the file system.
};

std::string FirstLineOf(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Decodes the octal escapes with which mountinfo writes spaces and other special characters.
std::string Unescaped(const std::string& text) {
  std::string plain;
  return absl::CUnescape(text, &plain) ? plain : text;
}

// A line of mountinfo is "ID ... - TYPE SOURCE OPTIONS".
Mount MountOf(const internal::UniqueFd& file) {
  struct statx facts = {};
  if (statx(file.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &facts) != 0) return {};
  const std::string id = absl::StrCat(facts.stx_mnt_id, " ");
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    if (!line.starts_with(id)) continue;
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() < 3) break;
    return {Unescaped(words[words.size() - 2]), absl::StrSplit(words.back(), ',')};
  }
  return {};
}

internal::UniqueFd OpenToExamine(const std::string& path) {
  return internal::UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC));
}

// Whether the file's blocks have addresses on a device. For a directory, tests a new file in it.
bool HasExtents(const internal::UniqueFd& file) {
  std::string path = absl::StrCat("/proc/self/fd/", file.get());
  internal::UniqueFd probe;
  if (std::error_code error; fs::is_directory(path, error)) {
    path += "/.flit-probe-XXXXXX";
    probe = internal::UniqueFd(mkostemp(path.data(), O_CLOEXEC));
    if (probe.valid()) unlink(path.c_str());
  } else {
    probe = internal::UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  }
  fiemap map = {.fm_length = 1};
  return !probe.valid() || ioctl(probe.get(), FS_IOC_FIEMAP, &map) == 0 || errno != EOPNOTSUPP;
}

// `system` is the overlay's, which gives the sizes of its upper file system.
bool IsVolatileOverlay(const internal::UniqueFd& file, const struct statfs& system) {
  constexpr std::string_view kUpper = "upperdir=";
  internal::UniqueFd upper;
  for (const std::string& option : MountOf(file).options) {
    if (option == "volatile" || option == "fsync=volatile") return true;
    if (option.starts_with(kUpper)) upper = OpenToExamine(Unescaped(option.substr(kUpper.size())));
  }
  struct statfs found = {};
  if (upper.valid() && fstatfs(upper.get(), &found) == 0 && found.f_type != OVERLAYFS_SUPER_MAGIC &&
      found.f_blocks == system.f_blocks) {
    return IsInVolatileMemory(upper);
  }
  // A container cannot see the upper directory, but tmpfs can still be recognised: its files have
  // no extents, and its block size is the page size, which is not so on ZFS.
  return system.f_bsize == sysconf(_SC_PAGESIZE) && !HasExtents(file);
}

bool IsOnVolatileDevice(const internal::UniqueFd& file) {
  struct stat facts = {};
  if (fstat(file.get(), &facts) != 0) return false;
  dev_t device = facts.st_dev;
  // Btrfs gives its files a device number of its own.
  if (major(device) == 0) {
    const std::string source = MountOf(file).source;
    if (!source.starts_with("/dev/") || stat(source.c_str(), &facts) != 0) return false;
    device = facts.st_rdev;
  }
  return IsVolatileDevice(absl::StrCat("/sys/dev/block/", major(device), ":", minor(device)));
}

// Whether one directory on a device's path in sysfs shows that the device is volatile.
bool IsVolatileNode(const fs::path& node) {
  const std::string name = node.filename();
  // These are memory reserved with memmap=, and an NVDIMM region that its firmware calls volatile.
  if (name == "e820_pmem" || FirstLineOf(node / "devtype") == "nd_volatile") return true;
  if (node.parent_path().filename() != "block") return false;
  if (name.starts_with("zram") || name.starts_with("ram") || name.starts_with("nullb")) return true;
  const std::string backing_file = FirstLineOf(node / "loop/backing_file");
  if (!backing_file.empty()) {
    // The backing file may have been deleted, so its directory is tested. The depth is limited,
    // because the search would loop if the device is mounted over that directory.
    thread_local int depth = 0;
    const bool found = ++depth < kMostLoopDevices &&
                       IsInVolatileMemory(OpenToExamine(fs::path(backing_file).parent_path()));
    --depth;
    return found;
  }
  std::error_code error;
  for (fs::directory_iterator part(node / "slaves", error), end; part != end;
       part.increment(error)) {
    if (IsVolatileDevice(part->path())) return true;
  }
  return false;
}

}  // namespace

bool IsVolatileDevice(const std::string& sysfs_path) {
  std::error_code error;
  for (fs::path node = fs::canonical(sysfs_path, error); node.has_relative_path();
       node = node.parent_path()) {
    if (IsVolatileNode(node)) return true;
  }
  return false;
}

bool IsInVolatileMemory(const internal::UniqueFd& file) {
  struct statfs system = {};
  if (fstatfs(file.get(), &system) != 0) return false;
  const auto type = static_cast<uint32_t>(system.f_type);
  if (type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == HUGETLBFS_MAGIC) return true;
  return type == OVERLAYFS_SUPER_MAGIC ? IsVolatileOverlay(file, system) : IsOnVolatileDevice(file);
}

}  // namespace flit::apps
