#include "flit/apps/harness/comparison.h"

#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"

namespace flit::apps {

FractionDone Lasting(Duration duration) {
  return [duration, start = Instant::clock::now()] {
    return Microseconds(Instant::clock::now() - start) / Microseconds(duration);
  };
}

absl::StatusOr<std::vector<Comparison>> CompareEach(const FractionDone& done,
                                                    std::vector<Slice> subjects,
                                                    const Slice& baseline) {
  std::vector<Slice> sides = std::move(subjects);
  sides.push_back(baseline);
  Progress progress("bench");
  std::vector<std::vector<double>> figures(sides.size());
  for (size_t round = 0; round < 2 || done() < 1; ++round) {
    if (StopRequested()) return absl::CancelledError("interrupted");
    progress.Show(done(), "");
    for (size_t turn = 0; turn < sides.size(); ++turn) {
      const size_t side = (round + turn) % sides.size();  // Each goes first in turn.
      const absl::StatusOr<double> figure = sides[side](round == 0);
      if (!figure.ok()) return figure.status();
      if (round > 0) figures[side].push_back(*figure);
    }
  }
  std::vector<Comparison> results;
  for (size_t side = 0; side + 1 < sides.size(); ++side) {
    std::vector<double> ratios = figures[side];
    std::ranges::transform(ratios, figures.back(), ratios.begin(), std::divides());
    results.push_back({Median(figures[side]), Median(figures.back()), Median(ratios)});
  }
  return results;
}

absl::StatusOr<Comparison> Compare(const FractionDone& done, const Slice& subject,
                                   const Slice& baseline) {
  const auto results = CompareEach(done, {subject}, baseline);
  if (!results.ok()) return results.status();
  return results->front();
}

void Describe(const Histogram& times, const std::string& prefix, Report& report) {
  report.Set(prefix + "completed", times.count());
  report.Set(prefix + "p50_us", Microseconds(times.Percentile(0.5)));
  report.Set(prefix + "p99_us", Microseconds(times.Percentile(0.99)));
  report.Set(prefix + "p999_us", Microseconds(times.Percentile(0.999)));
}

}  // namespace flit::apps
