// The byte ranges written since a drain. To stay small, the set may also cover gaps between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "flit/apps/pm/types.h"

namespace flit::pm::internal {

class WrittenRanges {
 public:
  static constexpr size_t kMostRanges = 1024;

  void Add(Range range);
  void Clear() { ends_.clear(); }

  // The smallest range that covers them all. Empty if there are none.
  Range Hull() const;
  // The ranges in order, cut so that none is longer than `longest`.
  std::vector<Range> Pieces(uint64_t longest) const;

 private:
  void CloseSmallGaps();

  std::map<uint64_t, uint64_t> ends_;  // Maps each start to its end. No two ranges touch.
};

}  // namespace flit::pm::internal
