// `flit-masstree bench --local`.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "flit/apps/cli/report.h"
#include "flit/transport/time.h"

namespace flit::masstree::bench {

// Measures a tree in this process, with no calls: its memory, its GETs against those of
// absl::btree_map, and two threads against one. Every value is checked.
absl::Status MeasureLocally(uint64_t keys, Duration duration, apps::Report& report);

}  // namespace flit::masstree::bench
