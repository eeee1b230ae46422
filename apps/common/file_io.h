#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "flit/apps/common/file_descriptor.h"

// Whole transfers and syncs, for files that must not lose data. Errors do not name the file.
namespace flit::apps {

absl::Status ReadAt(const FileDescriptor& file, uint64_t offset, std::span<std::byte> into);
absl::Status WriteAt(const FileDescriptor& file, uint64_t offset, std::span<const std::byte> bytes);

// After a failure, a later success says nothing of what was written before.
absl::Status SyncData(const FileDescriptor& file);
// Makes the name of `path` durable.
absl::Status SyncParentOf(const std::string& path);

// Keeps out every other opening that asks, in this process too, for as long as this one is open.
absl::Status LockExclusively(const FileDescriptor& file);

// Whether a power cut would lose a file or directory even after a sync: it is on tmpfs or the like,
// on a volatile device, or on an overlay that skips syncs or whose upper directory is volatile.
bool IsInVolatileMemory(const FileDescriptor& file);

// Whether the device with this directory in sysfs is DRAM, or is built on a device or file that is:
// zram, brd, or memory that Linux only treats as persistent.
bool IsVolatileDevice(const std::string& sysfs_path);

}  // namespace flit::apps
