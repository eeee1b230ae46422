// The two slots at a medium's end, which docs/services/pm-formats.md describes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "flit/apps/pm/protocol/stamp.h"
#include "flit/apps/pm/server/medium.h"

namespace flit::pm::internal {

inline constexpr uint64_t kMetadataBytes = 8192;

struct Metadata {
  // Saves alternate between the slots, so a torn write leaves the previous one.
  uint64_t sequence = 0;
  uint64_t size = 0;
  uint64_t epoch = 0;
  bool written = false;
  Stamp stamp;
};

using Reader = std::function<absl::Status(uint64_t offset, std::span<std::byte> into)>;

// Gives nullopt if neither slot has the magic number.
absl::StatusOr<std::optional<Metadata>> ReadMetadata(const Reader& read, uint64_t medium_size);

// The caller syncs, and must have done so before it writes the next.
absl::Status WriteMetadata(Medium& medium, const Metadata& metadata);

// Reads a region's, or with `spec.create` makes a region of a medium that is blank. Blocks.
absl::StatusOr<Metadata> LoadOrFormat(Medium& medium, const RegionSpec& spec, bool known_blank);

absl::Status CheckBlank(const Reader& read, Range range);
// `state` says what was found in place of a region, such as "it is blank".
absl::Status NoRegionError(const char* state);
absl::Status OtherSizeError(uint64_t stored, uint64_t wanted);

}  // namespace flit::pm::internal
