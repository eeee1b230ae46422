#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "flit/apps/pm/types.h"

namespace flit::pm::internal {

// Covers every byte that was added. To stay small it may also cover gaps between them.
class WrittenRanges {
 public:
  static constexpr size_t kMostRanges = 1024;

  void Add(Range range);
  void Clear() { ends_.clear(); }

  // From the first byte to the last. Empty if there are none.
  Range Hull() const;
  // In order, and none longer than `longest`.
  std::vector<Range> Pieces(uint64_t longest) const;

 private:
  void CloseSmallGaps();

  std::map<uint64_t, uint64_t> ends_;  // By start. No two touch.
};

}  // namespace flit::pm::internal
