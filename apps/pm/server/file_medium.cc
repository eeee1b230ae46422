// The Medium for an ordinary file.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/file_io.h"
#include "flit/apps/pm/server/medium.h"
#include "flit/apps/support/errors.h"
#include "flit/base/fork.h"

namespace flit::pm::internal {
namespace {

constexpr uint64_t kBlock = 4096;

// The whole units of `unit` bytes that hold `range`.
Range Widen(Range range, uint64_t unit) {
  const uint64_t start = range.offset / unit * unit;
  return {start, (range.end() - start + unit - 1) / unit * unit};
}

// A page of memory may be larger than a block.
Range PagesOf(Range range) { return Widen(range, static_cast<uint64_t>(sysconf(_SC_PAGESIZE))); }

// The file is written with system calls, which report a full or failing disk where a store into a
// mapping would raise SIGBUS.
class FileMedium final : public Medium {
 public:
  FileMedium(flit::internal::UniqueFd file, std::span<std::byte> mapped)
      : file_(std::move(file)),
        direct_(open(absl::StrCat("/proc/self/fd/", file_.get()).c_str(),
                     O_RDONLY | O_DIRECT | O_CLOEXEC)),
        mapped_(mapped) {}
  ~FileMedium() override { munmap(mapped_.data(), mapped_.size()); }

  uint64_t size() const override { return mapped_.size(); }
  Durability durability() const override { return Durability::kFileSync; }

  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) override {
    return apps::WriteAt(file_, offset, bytes);
  }

  // Uses the mapping, because pwrite may copy byte by byte while the page is being written back.
  absl::Status WriteAtomically(uint64_t offset, uint64_t value) override {
    // Takes the page fault here, where it gives an error and no signal. Before Linux 5.14 this is
    // EINVAL.
    const Range page = PagesOf({offset, sizeof(value)});
    if (madvise(&mapped_[page.offset], page.length, MADV_POPULATE_WRITE) != 0 && errno != EINVAL) {
      return absl::DataLossError("cannot write: the disk is full or failing");
    }
    std::atomic_ref(*reinterpret_cast<uint64_t*>(&mapped_[offset]))
        .store(value, std::memory_order_release);
    return absl::OkStatus();
  }

  absl::Status Read(uint64_t offset, std::span<std::byte> into) override {
    return apps::ReadAt(file_, offset, into);
  }

  absl::Status Sync(Range /*touched*/) override {
    if (absl::Status status = apps::SyncData(file_); !status.ok()) return status;
    // A sync succeeds even if the file was deleted or cut short, so check for that.
    struct stat facts = {};
    if (fstat(file_.get(), &facts) != 0) return apps::SystemError("cannot examine its file");
    if (facts.st_nlink == 0) return absl::DataLossError("its file has been deleted or replaced");
    if (std::cmp_equal(facts.st_size, size())) return absl::OkStatus();
    return absl::DataLossError("its file's length has been changed");
  }

  absl::Status Scan(Range range, const Visitor& visit) override {
    if (range.length == 0) return absl::OkStatus();
    const auto [start, length] = Widen(range, kBlock);
    const std::unique_ptr<void, decltype(&std::free)> buffer(std::aligned_alloc(kBlock, length),
                                                             std::free);
    if (buffer == nullptr) return absl::ResourceExhaustedError("the server is out of memory");
    const std::span<std::byte> blocks(static_cast<std::byte*>(buffer.get()), length);
    if (!direct_.valid() || !apps::ReadAt(direct_, start, blocks).ok()) {
      // The file system has no direct reads of this size, so drop the cache and read normally. A
      // real error will recur.
      const Range pages = PagesOf(range);
      posix_fadvise(file_.get(), static_cast<off_t>(pages.offset), static_cast<off_t>(pages.length),
                    POSIX_FADV_DONTNEED);
      if (absl::Status status = Read(start, blocks); !status.ok()) return status;
    }
    visit(blocks.subspan(range.offset - start, range.length));
    return absl::OkStatus();
  }

 private:
  flit::internal::UniqueFd file_;
  flit::internal::UniqueFd direct_;
  std::span<std::byte> mapped_;
  // A child's descriptor or mapping would keep the file locked after the parent has gone.
  flit::internal::ForkWatch fork_{[this] {
    munmap(mapped_.data(), mapped_.size());
    mapped_ = {};
    file_ = flit::internal::UniqueFd();
    direct_ = flit::internal::UniqueFd();
  }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Medium>> NewFileMedium(flit::internal::UniqueFd file,
                                                      uint64_t size) {
  // Drop the cache. After a failed sync, it may hold pages that are marked clean but never reached
  // the disk.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return apps::SystemError("cannot map it");
  // Without this, one atomic write would read ahead by megabytes.
  madvise(memory, size, MADV_RANDOM);
  return std::make_unique<FileMedium>(std::move(file),
                                      std::span(static_cast<std::byte*>(memory), size));
}

}  // namespace flit::pm::internal
