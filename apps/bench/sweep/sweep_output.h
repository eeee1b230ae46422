// The forms of a sweep's results. Each point is a report with a key for each column.
#pragma once

#include <string>
#include <vector>

#include "flit/apps/cli/report.h"

namespace flit::bench {

enum class SweepOver : uint8_t { kWindows, kRates, kSessions };

const std::vector<std::string>& SweepColumns(SweepOver over);

// Lines of a table for people.
std::string SweepHeading(SweepOver over);
std::string SweepRow(SweepOver over, const apps::Report& point);

// Lines of CSV. A figure that was not measured is an empty field.
std::string SweepCsvHeading(SweepOver over);
std::string SweepCsvRow(SweepOver over, const apps::Report& point);

// For gnuplot. Empty if no point has figures. `title` must not be a user's text.
std::string SweepPlotScript(SweepOver over, const std::vector<apps::Report>& points,
                            const std::string& title);

}  // namespace flit::bench
