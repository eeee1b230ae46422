#include "flit/rpc/transfer/bulk_layout.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace flit::internal {

absl::StatusOr<BulkLayout> BulkLayout::Of(const Bulk& bulk) {
  BulkLayout layout;
  layout.access_ = bulk.access();
  if (bulk.access() < BulkAccess::kRead || bulk.access() > BulkAccess::kReadWrite) {
    return absl::InvalidArgumentError("its access is none of kRead, kWrite and kReadWrite");
  }
  std::vector<Segment>& segments = layout.segments_;
  segments.reserve(bulk.segments().size());
  for (const iovec& segment : bulk.segments()) {
    if (segment.iov_len == 0) continue;
    auto* data = static_cast<std::byte*>(segment.iov_base);
    if (data == nullptr || segment.iov_len > ~reinterpret_cast<uintptr_t>(data) ||
        segment.iov_len > INT64_MAX - layout.size_) {
      return absl::InvalidArgumentError(absl::StrCat(
          "its segment ", &segment - bulk.segments().data(), " is null or impossibly long"));
    }
    if (!segments.empty() && std::to_address(segments.back().bytes.end()) == data) {
      std::span<std::byte>& last = segments.back().bytes;
      last = {last.data(), last.size() + segment.iov_len};
    } else {
      segments.push_back({layout.size_, {data, segment.iov_len}});
    }
    layout.size_ += segment.iov_len;
  }
  return layout;
}

const BulkLayout::Segment* BulkLayout::SegmentAt(uint64_t offset) const {
  return &*(std::ranges::upper_bound(segments_, offset, {}, &Segment::offset) - 1);
}

std::span<std::byte> BulkLayout::At(uint64_t offset) const {
  const Segment& segment = *SegmentAt(offset);
  return segment.bytes.subspan(offset - segment.offset);
}

uint32_t BulkLayout::SmallRun(uint64_t offset, uint32_t most, size_t small) const {
  uint64_t end = offset;
  for (const Segment* segment = SegmentAt(offset);
       end - offset < most && segment->bytes.size() < small; ++segment) {
    end = segment->offset + segment->bytes.size();
  }
  return std::min<uint64_t>(end - offset, most);
}

template <typename Copy>
void BulkLayout::Walk(uint64_t offset, size_t length, Copy copy) const {
  if (length == 0) return;
  size_t done = 0;
  for (const Segment* segment = SegmentAt(offset); done < length; ++segment) {
    const std::span<std::byte> rest = segment->bytes.subspan(offset + done - segment->offset);
    const size_t size = std::min(rest.size(), length - done);
    copy(rest.data(), done, size);
    done += size;
  }
}

void BulkLayout::CopyOut(uint64_t offset, std::span<std::byte> to) const {
  Walk(offset, to.size(), [to](const std::byte* exposed, size_t at, size_t size) {
    std::memcpy(to.data() + at, exposed, size);
  });
}

void BulkLayout::CopyIn(uint64_t offset, std::span<const std::byte> from) const {
  Walk(offset, from.size(), [from](std::byte* exposed, size_t at, size_t size) {
    std::memcpy(exposed, from.data() + at, size);
  });
}

}  // namespace flit::internal
