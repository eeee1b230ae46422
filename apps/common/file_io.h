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

// Whether its file system is memory that does not outlast the power, such as tmpfs.
bool IsInVolatileMemory(const FileDescriptor& file);

}  // namespace flit::apps
