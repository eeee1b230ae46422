#include "flit/rpc/transfer/manifest.h"

#include "flit/rpc/wire/wire.h"

namespace flit::internal::manifest {
namespace {

bool Rides(const BulkLayout& bulk, size_t most_inline) {
  return bulk.access() == BulkAccess::kRead && bulk.size() <= most_inline;
}

}  // namespace

size_t SizeOf(std::span<const BulkLayout> bulks, size_t most_inline) {
  size_t size = 0;
  for (const BulkLayout& bulk : bulks) {
    size += sizeof(wire::ManifestEntry) + (Rides(bulk, most_inline) ? bulk.size() : 0);
  }
  return size;
}

size_t Write(std::span<const BulkLayout> bulks, size_t most_inline, std::byte* to) {
  size_t contents = 0;
  for (const BulkLayout& bulk : bulks) {
    const bool rides = Rides(bulk, most_inline);
    const uint32_t flags =
        (rides ? wire::kContentsFollow : 0) | (&bulk == &bulks.back() ? 0 : wire::kMoreEntries);
    wire::Store(to, wire::ManifestEntry{bulk.size(), static_cast<uint32_t>(bulk.access()), flags});
    to += sizeof(wire::ManifestEntry);
    if (!rides) continue;
    bulk.CopyOut(0, {to, bulk.size()});
    to += bulk.size();
    contents += bulk.size();
  }
  return contents;
}

std::optional<std::vector<Entry>> Read(std::span<const std::byte>& request) {
  std::vector<Entry> entries;
  for (bool more = true; more;) {
    if (entries.size() == kMaxBulks || request.size() < sizeof(wire::ManifestEntry)) return {};
    const auto given = wire::Load<wire::ManifestEntry>(request.data());
    request = request.subspan(sizeof(given));
    if (given.access == 0 || given.access > static_cast<uint32_t>(BulkAccess::kReadWrite))
      return {};
    Entry& entry = entries.emplace_back(Entry{given.size, static_cast<BulkAccess>(given.access)});
    if ((given.flags & wire::kContentsFollow) != 0) {
      if (entry.access != BulkAccess::kRead || given.size > request.size()) return {};
      entry.contents = request.first(given.size);
      request = request.subspan(given.size);
    }
    more = (given.flags & wire::kMoreEntries) != 0;
  }
  return entries;
}

}  // namespace flit::internal::manifest
