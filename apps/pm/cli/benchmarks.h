// Each alternates what it measures with a baseline, in short slices, so that whatever else the
// machine does affects both alike. Each checks what it wrote.
#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/pm/log.h"
#include "flit/apps/pm/region.h"

namespace flit::pm::cli {

struct Workload {
  uint64_t size = 256;
  uint64_t window = 64;
  Duration duration = std::chrono::seconds(3);
};

// A store, Flush and Drain against a plain call on `session`. `region` must have an image.
absl::Status MeasureWrites(const Workload& workload, Region& region, Session& session,
                           apps::Report& report);

// A window of appends against one at a time. `log` must be empty.
absl::Status MeasureAppends(const Workload& workload, Endpoint& endpoint, Log& log,
                            apps::Report& report);

}  // namespace flit::pm::cli
