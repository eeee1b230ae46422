// A set of byte offsets, as sorted ranges that neither overlap nor touch.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace flit::internal {

// The bytes from `begin` up to, not including, `end`.
struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  friend bool operator==(Range, Range) = default;
};

class RangeSet {
 public:
  bool empty() const { return ranges_.empty(); }
  size_t range_count() const { return ranges_.size(); }
  Range front() const { return ranges_.front(); }

  // Returns how many of the bytes are new.
  uint32_t Add(Range range) {
    if (ranges_.empty() || ranges_.back().end != range.begin) return Merge(range);
    ranges_.back().end = range.end;
    return range.size();
  }

  // Removes and returns up to `most` bytes from the lowest range. The set must not be empty.
  Range TakeFront(uint32_t most);

  // Calls `visit` with each part of `range` that is not in the set.
  template <typename Visit>
  void ForEachGap(Range range, Visit visit) const {
    auto next = std::ranges::upper_bound(ranges_, range.begin, {}, &Range::end);
    for (; next != ranges_.end() && next->begin < range.end; ++next) {
      if (range.begin < next->begin) visit(Range{range.begin, next->begin});
      range.begin = next->end;
    }
    if (range.begin < range.end) visit(range);
  }

 private:
  uint32_t Merge(Range range);

  absl::InlinedVector<Range, 2> ranges_;
};

}  // namespace flit::internal
