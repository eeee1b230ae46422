// The steps of `flit-bench check`.
#pragma once

#include <span>

#include "flit/apps/bench/check/checker.h"
#include "flit/apps/cli/report.h"

namespace flit::bench {

// Each runs on an endpoint of its own.
struct CheckStep {
  const char* name;
  // The steps that have no fixed list of calls go on until `until`.
  void (*run)(Checker& checker, Instant until, apps::Report& report);
  double loss = 0;
  bool sleeps = false;
};

std::span<const CheckStep> CheckSteps();

}  // namespace flit::bench
