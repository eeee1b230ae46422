#include "flit/apps/disk/temporary_directory.h"

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>

#include "flit/apps/disk/file_io.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

const char* DefaultParent() {
  const char* const named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? named : "/tmp";
}

bool IsOnDisk(const char* path) {
  const internal::UniqueFd directory(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
  return directory.valid() && !IsInVolatileMemory(directory);
}

}  // namespace

absl::StatusOr<TemporaryDirectory> TemporaryDirectory::Create(const std::string& prefix,
                                                              const std::string& parent) {
  const std::string place = parent.empty() ? DefaultParent() : parent;
  std::string path = place + "/" + prefix + "-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return SystemError("cannot make a directory in " + place);
  return TemporaryDirectory(std::move(path));
}

absl::StatusOr<TemporaryDirectory> TemporaryDirectory::CreateOnDisk(const std::string& prefix) {
  for (const char* const parent : {DefaultParent(), "/tmp", "/var/tmp", "."}) {
    if (!IsOnDisk(parent)) continue;
    if (absl::StatusOr<TemporaryDirectory> made = Create(prefix, parent); made.ok()) return made;
  }
  return absl::FailedPreconditionError("found no writable directory on a disk; set TMPDIR to one");
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace flit::apps
