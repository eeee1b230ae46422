#include "flit/apps/pm/server/metadata.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/crc32c.h"

namespace flit::pm::internal {
namespace {

constexpr uint64_t kMagic = 0x4752'4D50'5449'4C46;  // "FLITPMRG"
constexpr uint32_t kVersion = 1;
constexpr uint64_t kSlotSpacing = kMetadataBytes / 2;
constexpr size_t kSlotBytes = 128;
constexpr size_t kSummedFrom = 12;

uint64_t SlotOffset(uint64_t medium_size, uint64_t sequence) {
  return medium_size - kMetadataBytes + sequence % 2 * kSlotSpacing;
}

std::string EncodeSlot(const Metadata& metadata, uint64_t magic) {
  std::string slot;
  apps::ByteWriter writer(slot);
  writer.U64(magic).U32(0).U32(kVersion).U64(metadata.sequence).U64(metadata.size);
  writer.U64(metadata.epoch).U8(metadata.written ? 1 : 0);
  metadata.stamp.AppendTo(writer);
  slot.resize(kSlotBytes);
  apps::StoreField(&slot[sizeof(magic)], apps::Crc32c(std::string_view(slot).substr(kSummedFrom)));
  return slot;
}

absl::Status SyncNow(Medium& medium) {
  medium.Fence();
  return medium.durability() == Durability::kFileSync ? medium.Sync({}) : absl::OkStatus();
}

// The magic numbers go last, so that a crash leaves either a region or something still blank.
absl::StatusOr<Metadata> Format(Medium& medium, uint64_t size) {
  absl::Status status;
  for (const uint64_t sequence : {0, 1}) {
    const std::string slot = EncodeSlot({.sequence = sequence, .size = size}, /*magic=*/0);
    status.Update(medium.Write(SlotOffset(medium.size(), sequence), apps::AsBytes(slot)));
  }
  status.Update(SyncNow(medium));
  for (const uint64_t sequence : {0, 1}) {
    if (status.ok()) status = medium.WriteAtomically(SlotOffset(medium.size(), sequence), kMagic);
    if (status.ok()) status = SyncNow(medium);
  }
  if (!status.ok()) return status;
  return Metadata{.sequence = 1, .size = size};
}

}  // namespace

absl::StatusOr<std::optional<Metadata>> ReadMetadata(const Reader& read, uint64_t medium_size) {
  std::optional<Metadata> newest;
  bool marked = false;
  for (const uint64_t index : {0, 1}) {
    std::string slot(kSlotBytes, 0);
    const absl::Status status = read(SlotOffset(medium_size, index), apps::AsWritableBytes(slot));
    if (!status.ok()) return status;
    apps::ByteReader reader(slot);
    if (reader.U64() != kMagic) continue;
    marked = true;
    if (reader.U32() != apps::Crc32c(std::string_view(slot).substr(kSummedFrom))) continue;
    if (const uint32_t version = reader.U32(); version != kVersion) {
      return absl::FailedPreconditionError(
          absl::StrCat("it has format version ", version, "; this release reads ", kVersion));
    }
    const Metadata metadata = {reader.U64(), reader.U64(), reader.U64(), reader.UpTo(true),
                               Stamp::From(reader)};
    if (!newest || metadata.sequence > newest->sequence) newest = metadata;
  }
  if (marked && !newest) return absl::DataLossError("both copies of its metadata are damaged");
  return newest;
}

absl::Status WriteMetadata(Medium& medium, const Metadata& metadata) {
  return medium.Write(SlotOffset(medium.size(), metadata.sequence),
                      apps::AsBytes(EncodeSlot(metadata, kMagic)));
}

absl::StatusOr<Metadata> LoadOrFormat(Medium& medium, const RegionSpec& spec, bool known_blank) {
  const uint64_t size = spec.size;
  const uint64_t room = medium.size() - std::min(medium.size(), kMetadataBytes);
  if (size > room)
    return absl::OutOfRangeError(absl::StrCat("it has room for only ", room, " bytes"));
  const Reader read = [&](uint64_t offset, std::span<std::byte> into) {
    return medium.Read(offset, into);
  };
  const absl::StatusOr<std::optional<Metadata>> found = ReadMetadata(read, medium.size());
  if (!found.ok()) return found.status();
  if (*found && (*found)->size != size) return OtherSizeError((*found)->size, size);
  if (*found) {
    // A killed server may have left the newest slot unsynced. Sync it now, since the next write
    // replaces the other.
    medium.Adopt({room, kMetadataBytes});
    if (absl::Status status = SyncNow(medium); !status.ok()) return status;
    return **found;
  }

  absl::Status blank = known_blank ? absl::OkStatus() : CheckBlank(read, {0, size});
  for (const uint64_t slot : {room, room + kSlotSpacing}) {
    blank.Update(CheckBlank(read, {slot, sizeof(kMagic)}));
    blank.Update(CheckBlank(read, {slot + kSlotBytes, kSlotSpacing - kSlotBytes}));
  }
  if (!blank.ok()) return blank;
  if (!spec.create) return NoRegionError("it is blank");
  return Format(medium, size);
}

absl::Status CheckBlank(const Reader& read, Range range) {
  constexpr uint64_t kStep = 1 << 20;
  std::string bytes;
  for (uint64_t offset = range.offset; offset < range.end(); offset += kStep) {
    bytes.resize(std::min(kStep, range.end() - offset));
    if (absl::Status status = read(offset, apps::AsWritableBytes(bytes)); !status.ok())
      return status;
    // All bytes are zero if the first is and each equals the next, which memcmp checks fastest.
    if (bytes.front() != 0 || !bytes.starts_with(std::string_view(bytes).substr(1))) {
      return absl::FailedPreconditionError(
          "it holds data, and is not a region, or is one that has lost its end");
    }
  }
  return absl::OkStatus();
}

absl::Status NoRegionError(const char* state) {
  return absl::NotFoundError(absl::StrCat(
      state,
      "; if a region was there, check the path and the mount, or else make a new one with "
      "--create (RegionSpec::create)"));
}

absl::Status OtherSizeError(uint64_t stored, uint64_t wanted) {
  if (stored == wanted)
    return absl::DataLossError("it is a region, but the file's length is wrong");
  return absl::FailedPreconditionError(
      absl::StrCat("it is a region of another size: ", stored, " bytes, not ", wanted));
}

}  // namespace flit::pm::internal
