#include "flit/apps/bench/workload/figures.h"

#include <algorithm>
#include <cmath>

#include "flit/apps/cli/units.h"

namespace flit::bench {
namespace {

double Quantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace

const char* NameOf(Benchmark benchmark) {
  constexpr const char* kNames[] = {"latency", "rate", "bandwidth", "load"};
  return kNames[static_cast<size_t>(benchmark)];
}

const char* HeadlineOf(Benchmark benchmark) {
  constexpr const char* kKeys[] = {"p50_us", "calls_per_s", "gbps", "calls_per_s"};
  return kKeys[static_cast<size_t>(benchmark)];
}

void Series::AddSlice(const Tally& tally, const apps::Histogram& latencies) {
  total_ += tally;
  measured_ += tally;
  latencies_.Merge(latencies);
  headlines_.push_back(Headline(tally, latencies));
}

double Series::Headline(const Tally& tally, const apps::Histogram& latencies) const {
  if (tally.completed == 0) return 0;
  if (benchmark_ == Benchmark::kLatency) return apps::Microseconds(latencies.Percentile(0.5));
  const double calls_per_s = static_cast<double>(tally.completed) / apps::Seconds(tally.elapsed);
  if (benchmark_ != Benchmark::kBandwidth) return calls_per_s;
  return calls_per_s * static_cast<double>(message_bytes_) * 8 / 1e9;
}

void Series::WriteHeadline(apps::Report& report) const {
  report.Set(HeadlineOf(benchmark_), Headline(measured_, latencies_));
}

void Series::WriteTo(apps::Report& report) const {
  if (measured_.completed != 0) {
    WriteHeadline(report);
    if (latencies_.count() != 0) WritePercentiles(report);
    report.Set("measured_s", apps::Seconds(measured_.elapsed));
  }
  report.Set("completed", total_.completed);
  report.Set("failed", total_.failed);
  report.Set("corrupt", total_.corrupt);
  if (benchmark_ == Benchmark::kLoad) report.Set("unsent", measured_.unsent);
  report.Set("retransmits", total_.retransmits);
}

// A call that failed or was never sent counts as slower than any other. So a percentile that falls
// among those has no value.
void Series::WritePercentiles(apps::Report& report) const {
  const auto completed = static_cast<double>(measured_.completed);
  const double share_completed =
      completed / (completed + static_cast<double>(measured_.failed + measured_.unsent));
  for (const auto& [key, share] :
       {std::pair("p50_us", 0.5), {"p99_us", 0.99}, {"p999_us", 0.999}}) {
    if (share <= share_completed)
      report.Set(key, apps::Microseconds(latencies_.Percentile(share / share_completed)));
  }
}

void Series::WriteRatio(const std::string& key, const Series& floor, apps::Report& report) const {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(headlines_.size(), floor.headlines_.size()); ++i) {
    if (headlines_[i] > 0 && floor.headlines_[i] > 0) {
      ratios.push_back(headlines_[i] / floor.headlines_[i]);
    }
  }
  if (ratios.empty()) return;
  std::ranges::sort(ratios);
  report.Set(key, Quantile(ratios, 0.5));
  report.Set(key + "_p10", Quantile(ratios, 0.1));
  report.Set(key + "_p90", Quantile(ratios, 0.9));
  report.Set("slices", uint64_t{ratios.size()});
}

}  // namespace flit::bench
