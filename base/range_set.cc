#include "flit/base/range_set.h"

namespace flit::internal {

uint32_t RangeSet::Merge(Range range) {
  if (range.empty()) return 0;
  auto* first = std::ranges::lower_bound(ranges_, range.begin, {}, &Range::end);
  auto* last = first;
  uint32_t known = 0;
  for (; last != ranges_.end() && last->begin <= range.end; ++last) {
    known += last->size();
    range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
  }
  if (first == last) {
    ranges_.insert(first, range);
  } else {
    *first = range;
    ranges_.erase(first + 1, last);
  }
  return range.size() - known;
}

Range RangeSet::TakeFront(uint32_t most) {
  Range& lowest = ranges_.front();
  const Range taken{lowest.begin, lowest.begin + std::min(most, lowest.size())};
  lowest.begin = taken.end;
  if (lowest.empty()) ranges_.erase(ranges_.begin());
  return taken;
}

}  // namespace flit::internal
