#include "flit/apps/pm/rdma/written_ranges.h"

#include <algorithm>
#include <iterator>

namespace flit::pm::internal {

void WrittenRanges::Add(Range range) {
  if (range.length == 0) return;
  auto next = ends_.upper_bound(range.offset);
  const bool extends = next != ends_.begin() && std::prev(next)->second >= range.offset;
  uint64_t& end = (extends ? std::prev(next) : ends_.emplace_hint(next, range.offset, 0))->second;
  end = std::max(end, range.end());
  for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) {
    end = std::max(end, next->second);
  }
  if (ends_.size() > kMostRanges) CloseSmallGaps();
}

// Joins ranges across the smaller half of the gaps.
void WrittenRanges::CloseSmallGaps() {
  std::vector<uint64_t> gaps;
  for (auto at = std::next(ends_.begin()); at != ends_.end(); ++at) {
    gaps.push_back(at->first - std::prev(at)->second);
  }
  const auto median = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, median);
  for (auto at = std::next(ends_.begin()); at != ends_.end() && ends_.size() > kMostRanges / 2;) {
    uint64_t& earlier_end = std::prev(at)->second;
    if (at->first - earlier_end > *median) {
      ++at;
    } else {
      earlier_end = at->second;
      at = ends_.erase(at);
    }
  }
}

Range WrittenRanges::Hull() const {
  if (ends_.empty()) return {};
  const uint64_t start = ends_.begin()->first;
  return {start, ends_.rbegin()->second - start};
}

std::vector<Range> WrittenRanges::Pieces(uint64_t longest) const {
  std::vector<Range> pieces;
  for (const auto& [start, end] : ends_) {
    for (uint64_t at = start; at < end; at = pieces.back().end()) {
      pieces.push_back({at, std::min(longest, end - at)});
    }
  }
  return pieces;
}

}  // namespace flit::pm::internal
