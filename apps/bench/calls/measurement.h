// Runs one benchmark from its warm-up to its report.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "flit/apps/bench/calls/call_loop.h"
#include "flit/apps/bench/calls/floor_client.h"
#include "flit/apps/bench/workload/figures.h"
#include "flit/apps/bench/workload/workload.h"
#include "flit/apps/cli/report.h"

namespace flit::bench {

// How long a run is, warm-up included.
struct RunLength {
  Duration duration = std::chrono::seconds(2);
  uint64_t count = 0;  // Flit's calls. If not zero, it applies instead.
};

// A warm-up, and then either one long slice of Flit or short ones in turn with the floors.
class Measurement {
 public:
  Measurement(Benchmark benchmark, const Workload& workload, const RunLength& length);

  // `floor` may be null. An error leaves what was measured before it.
  absl::Status Run(CallLoop& loop, FloorClient* floor);

  void WriteTo(apps::Report& report) const;

 private:
  absl::Status Interleave(CallLoop& loop, FloorClient& floor, Instant end);
  // Runs each floor once, with packets like those of Flit's latest slice.
  absl::Status RunFloors(FloorClient& floor, const Tally& flit, bool warm_up);
  Tally RunFlit(CallLoop& loop, Duration length);
  uint64_t CallsLeft(const CallLoop& loop) const;
  Duration SliceLength() const;

  const Benchmark benchmark_;
  const bool timed_;
  const RunLength length_;
  Series flit_;
  Series floor_;
  Series unbatched_;
  uint64_t packet_bytes_ = 0;
};

}  // namespace flit::bench
