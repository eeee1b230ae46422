// The manifest: the list of a call's bulk handles, which goes in front of its request.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "flit/rpc/transfer/bulk_layout.h"

namespace flit::internal::manifest {

struct Entry {
  uint64_t size = 0;
  BulkAccess access = {};
  std::optional<std::span<const std::byte>> contents;  // Set if they were sent inside the call.
};

// The manifest's size. It includes the contents of read-only Bulks of up to `most_inline` bytes.
size_t SizeOf(std::span<const BulkLayout> bulks, size_t most_inline);
// Returns how many bytes of contents it has written.
size_t Write(std::span<const BulkLayout> bulks, size_t most_inline, std::byte* to);

// Takes the manifest off the front of `request`. Nullopt if it is malformed.
std::optional<std::vector<Entry>> Read(std::span<const std::byte>& request);

}  // namespace flit::internal::manifest
