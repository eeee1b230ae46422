#include "flit/apps/common/comparison.h"

#include "flit/apps/common/progress.h"
#include "flit/apps/common/stop_signal.h"

namespace flit::apps {

FractionDone Lasting(Duration duration) {
  return [duration, start = Instant::clock::now()] {
    return Microseconds(Instant::clock::now() - start) / Microseconds(duration);
  };
}

absl::StatusOr<Comparison> Compare(const FractionDone& done, const Slice& subject,
                                   const Slice& baseline) {
  Progress progress("bench");
  std::vector<double> subjects, baselines, ratios;
  for (int round = 0; ratios.empty() || done() < 1; ++round) {
    if (StopRequested()) return absl::CancelledError("interrupted");
    progress.Show(done(), "");
    double figures[2] = {};
    for (const int side : {round % 2, 1 - round % 2}) {  // Each goes first in turn.
      const absl::StatusOr<double> figure = (side == 0 ? subject : baseline)(round == 0);
      if (!figure.ok()) return figure.status();
      figures[side] = *figure;
    }
    if (round == 0) continue;
    subjects.push_back(figures[0]);
    baselines.push_back(figures[1]);
    ratios.push_back(figures[0] / figures[1]);
  }
  return Comparison{Median(subjects), Median(baselines), Median(ratios)};
}

void Describe(const Histogram& times, const std::string& prefix, Report& report) {
  report.Set(prefix + "completed", times.count());
  report.Set(prefix + "p50_us", Microseconds(times.Percentile(0.5)));
  report.Set(prefix + "p99_us", Microseconds(times.Percentile(0.99)));
  report.Set(prefix + "p999_us", Microseconds(times.Percentile(0.999)));
}

}  // namespace flit::apps
