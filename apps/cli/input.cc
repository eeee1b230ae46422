#include "flit/apps/cli/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/disk/file_io.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

constexpr size_t kPipeBytes = 64 << 10;

// It has no name by the time this returns, so nothing is left however the process ends.
absl::StatusOr<internal::UniqueFd> OpenScratchFile() {
  const auto directory = TemporaryDirectory::Create("flit-input");
  if (!directory.ok()) return directory.status();
  const std::string path = directory->PathOf("input");
  internal::UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file.valid()) return SystemError("cannot make " + path);
  return file;
}

}  // namespace

absl::StatusOr<Input> Input::Open(const std::string& path) {
  const bool standard = path == "-";
  std::string name = standard ? "standard input" : path;
  internal::UniqueFd file(standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return SystemError("cannot open " + name);
  return Input(std::move(file), std::move(name));
}

absl::StatusOr<std::string> Input::Read(size_t most) {
  std::string bytes(most, '\0');
  size_t filled = 0;
  while (filled < most) {
    const ssize_t count = read(file_.get(), bytes.data() + filled, most - filled);
    if (count < 0) return SystemError("cannot read " + name_);
    if (count == 0) break;
    filled += static_cast<size_t>(count);
  }
  bytes.resize(filled);
  return bytes;
}

absl::StatusOr<uint64_t> Input::Measure(uint64_t limit) {
  struct stat about = {};
  if (fstat(file_.get(), &about) != 0) return SystemError("cannot read " + name_);
  // The files of /proc and /sys have no blocks, and a size that means nothing.
  const bool size_is_true =
      S_ISREG(about.st_mode) && (about.st_blocks != 0 || about.st_size > sysconf(_SC_PAGESIZE));
  const off_t position = lseek(file_.get(), 0, SEEK_CUR);
  if (!size_is_true || position < 0) return Spool(limit);
  return static_cast<uint64_t>(std::max<off_t>(about.st_size - position, 0));
}

absl::StatusOr<uint64_t> Input::Spool(uint64_t limit) {
  absl::StatusOr<internal::UniqueFd> copy = OpenScratchFile();
  if (!copy.ok()) return copy.status();
  uint64_t size = 0;
  while (size <= limit) {
    const absl::StatusOr<std::string> bytes = Read(kPipeBytes);
    if (!bytes.ok()) return bytes.status();
    const absl::Status copied = WriteAt(*copy, size, AsBytes(*bytes));
    if (!copied.ok()) return WithContext("a temporary copy of " + name_, copied);
    size += bytes->size();
    if (bytes->size() < kPipeBytes) break;
  }
  file_ = *std::move(copy);
  return size;
}

absl::StatusOr<std::string> ReadWhole(const std::string& path, size_t limit) {
  absl::StatusOr<Input> input = Input::Open(path);
  if (!input.ok()) return input.status();
  // One byte more shows that it is too large.
  absl::StatusOr<std::string> bytes = input->Read(limit + 1);
  if (!bytes.ok() || bytes->size() <= limit) return bytes;
  return UsageError(absl::StrCat(input->name(), " is over the limit of ", limit, " bytes"));
}

absl::Status ReplaceByContents(std::string& path, size_t limit) {
  absl::StatusOr<std::string> bytes = ReadWhole(path, limit);
  if (!bytes.ok()) return bytes.status();
  path = *std::move(bytes);
  return absl::OkStatus();
}

absl::Status LineReader::Fill() {
  buffer_.erase(0, start_);
  searched_ -= std::exchange(start_, 0);
  if (buffer_.size() > longest_line_) {
    return absl::InvalidArgumentError("it is longer than " + FormatSize(longest_line_));
  }
  char bytes[kPipeBytes];
  const ssize_t count = read(descriptor_, bytes, sizeof(bytes));
  if (count < 0) {
    return errno == EAGAIN || errno == EINTR ? absl::OkStatus() : SystemError("cannot read it");
  }
  buffer_.append(bytes, static_cast<size_t>(count));
  ended_ = count == 0;
  return absl::OkStatus();
}

std::optional<std::string_view> LineReader::Next() {
  searched_ = std::min(buffer_.find('\n', searched_), buffer_.size());
  if (searched_ == buffer_.size() && (!ended_ || exhausted())) return std::nullopt;
  const std::string_view line(buffer_.data() + start_, searched_ - start_);
  start_ = searched_ = std::min(searched_ + 1, buffer_.size());
  return line;
}

}  // namespace flit::apps
