#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "flit/rpc/transfer/bulk_layout.h"

// The list of a call's bulk handles, which goes in front of its request.
namespace flit::internal::manifest {

struct Entry {
  uint64_t size = 0;
  BulkAccess access = {};
  std::optional<std::span<const std::byte>> contents;  // If they ride in the call.
};

// A Bulk of up to `most_inline` bytes that is only readable rides in the call.
size_t SizeOf(std::span<const BulkLayout> bulks, size_t most_inline);
// Returns how many bytes of contents it has written.
size_t Write(std::span<const BulkLayout> bulks, size_t most_inline, std::byte* to);

// Takes it off the front of `request`. Nullopt if that is not a manifest.
std::optional<std::vector<Entry>> Read(std::span<const std::byte>& request);

}  // namespace flit::internal::manifest
