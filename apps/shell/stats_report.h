// Formats what a server's threads have told of themselves.
#pragma once

#include <string>
#include <vector>

#include "apps/schema/inspection.pb.h"
#include "flit/rpc/health.h"

namespace flit::apps::shell {

struct ThreadReport {
  Health health;
  inspection::Stats stats;
  // These two describe the path from this program.
  Duration round_trip = kForever;
  bool shared_memory = false;
};

std::string FormatStatsAsJson(const std::vector<ThreadReport>& threads);
// It leaves out the figures that are zero.
std::string FormatStatsAsText(const std::vector<ThreadReport>& threads);

}  // namespace flit::apps::shell
