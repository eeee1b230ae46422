// A histogram of latencies in microseconds, from 0.01 to about a hundred million. Results are
// rounded down by under 1%, and are 0 while it is empty.
#pragma once

#include <stddef.h>

#include <vector>

class LatencyUsHdrHistogram {
 public:
  void insert(double microseconds);
  void reset() { counts_.clear(); }

  // `percent` runs from 0 to 100.
  double percentile(double percent) const;
  double max() const { return percentile(100); }

 private:
  std::vector<size_t> counts_;  // Its last is never zero.
};
