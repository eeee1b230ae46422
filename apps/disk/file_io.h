// Complete reads, writes and syncs, for files that must not lose data. Errors do not name the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "flit/base/descriptor.h"

namespace flit::apps {

absl::Status ReadAt(const internal::UniqueFd& file, uint64_t offset, std::span<std::byte> into);
absl::Status WriteAt(const internal::UniqueFd& file, uint64_t offset,
                     std::span<const std::byte> bytes);

// After a failed sync, a later successful one does not make the earlier writes durable.
absl::Status SyncData(const internal::UniqueFd& file);
// Makes the name of `path` durable.
absl::Status SyncParentOf(const std::string& path);

// Takes an advisory lock until `file` is closed. It also excludes other openings in this process.
absl::Status LockExclusively(const internal::UniqueFd& file);

// Whether a power cut would lose a file or directory even after a sync: it is on tmpfs or the like,
// on a volatile device, or on an overlay that skips syncs or whose upper directory is volatile.
bool IsInVolatileMemory(const internal::UniqueFd& file);

// Whether the device with this directory in sysfs is DRAM, or is built on a device or file that is:
// zram, brd, or memory that Linux only treats as persistent.
bool IsVolatileDevice(const std::string& sysfs_path);

}  // namespace flit::apps
