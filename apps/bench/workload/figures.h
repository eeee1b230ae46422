// Turns the slices of a run into the figures of a report. A slice is one short measurement.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flit/apps/bench/workload/tally.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/histogram.h"

namespace flit::bench {

enum class Benchmark : uint8_t { kLatency, kRate, kBandwidth, kLoad };

const char* NameOf(Benchmark benchmark);
// The report key of the figure by which a benchmark is compared with the floor.
const char* HeadlineOf(Benchmark benchmark);

// The slices of one thing that is measured: Flit, or a floor.
class Series {
 public:
  Series(Benchmark benchmark, uint64_t message_bytes)
      : benchmark_(benchmark), message_bytes_(message_bytes) {}

  // Calls that count as made, but not towards any figure.
  void AddWarmUp(const Tally& tally) { total_ += tally; }
  void AddSlice(const Tally& tally, const apps::Histogram& latencies);

  const Tally& total() const { return total_; }

  void WriteHeadline(apps::Report& report) const;
  // The figures, if anything was measured, and the counts.
  void WriteTo(apps::Report& report) const;

  // Sets `key` to the median of this series' headline over `floor`'s, slice by slice, and
  // "`key`_p10" and "`key`_p90" to the spread.
  void WriteRatio(const std::string& key, const Series& floor, apps::Report& report) const;

 private:
  void WritePercentiles(apps::Report& report) const;

  double Headline(const Tally& tally, const apps::Histogram& latencies) const;

  Benchmark benchmark_;
  uint64_t message_bytes_;
  Tally total_;
  Tally measured_;
  apps::Histogram latencies_;
  std::vector<double> headlines_;
};

}  // namespace flit::bench
