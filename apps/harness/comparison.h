// Alternates what is measured with a baseline, in short slices, so that whatever else the machine
// does affects both alike.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/histogram.h"

namespace flit::apps {

inline constexpr Duration kLatencySlice = std::chrono::milliseconds(5);

// Runs for a while, and gives a figure. The first of each kind only warms up.
using Slice = std::function<absl::StatusOr<double>(bool warming_up)>;

// How much of a run is over. It ends at 1.
using FractionDone = std::function<double()>;

// For a run that starts now.
FractionDone Lasting(Duration duration);

// Medians over the rounds.
struct Comparison {
  double subject = 0;
  double baseline = 0;
  double ratio = 0;
};

// Runs a round to warm up, and then at least one more. A round is one slice of the baseline and of
// each subject. Gives a Comparison for each subject, or CANCELLED once a stop is requested.
absl::StatusOr<std::vector<Comparison>> CompareEach(const FractionDone& done,
                                                    std::vector<Slice> subjects,
                                                    const Slice& baseline);
// The same for one subject.
absl::StatusOr<Comparison> Compare(const FractionDone& done, const Slice& subject,
                                   const Slice& baseline);

// A slice of `operation`, one at a time, whose figure is the median time in microseconds.
template <typename Operation>
Slice Timed(Histogram& all, Operation operation) {
  return [&all, operation](bool warming_up) -> absl::StatusOr<double> {
    std::vector<double> times;
    for (const Instant end = Instant::clock::now() + kLatencySlice;;) {
      const Instant before = Instant::clock::now();
      if (absl::Status status = operation(); !status.ok()) return status;
      const Instant after = Instant::clock::now();
      times.push_back(Microseconds(after - before));
      if (!warming_up) all.Record(after - before);
      if (after >= end) return Median(std::move(times));
    }
  };
}

// Sets "completed", "p50_us", "p99_us" and "p999_us", each after `prefix`.
void Describe(const Histogram& times, const std::string& prefix, Report& report);

}  // namespace flit::apps
