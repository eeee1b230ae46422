#include "flit/apps/bench/sweep/sweep_output.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "flit/apps/cli/units.h"

namespace flit::bench {
namespace {

using Curves = std::map<uint64_t, std::vector<const apps::Report*>>;

std::string Field(const apps::Report& point, const std::string& column) {
  if (const std::optional<uint64_t> count = point.Count(column)) return absl::StrCat(*count);
  const std::optional<double> number = point.Number(column);
  return number ? apps::FormatNumber(*number) : "";
}

template <typename TextOf>
std::string TableLine(SweepOver over, TextOf text_of) {
  constexpr size_t kLeastWidth = 9;
  std::vector<std::string> cells;
  for (const std::string& column : SweepColumns(over)) {
    const auto width = static_cast<int>(std::max(column.size(), kLeastWidth));
    cells.push_back(absl::StrFormat("%*s", width, text_of(column)));
  }
  return absl::StrJoin(cells, " ") + "\n";
}

uint64_t CountOf(const apps::Report& point, const char* key) {
  return point.Count(key).value_or(0);
}

// Groups the points whose times can be trusted by `curve_key`.
Curves CurvesOf(const std::vector<apps::Report>& points, const char* curve_key) {
  Curves curves;
  for (const apps::Report& point : points) {
    if (point.Number("p50_us") && CountOf(point, "unsent") == 0)
      curves[CountOf(point, curve_key)].push_back(&point);
  }
  return curves;
}

const char* XKeyOf(SweepOver over) {
  if (over == SweepOver::kSessions) return "sessions";
  return over == SweepOver::kWindows ? "size" : "offered_per_s";
}

// A logarithmic axis has no zero, so empty messages are drawn at one byte.
uint64_t PositionOf(uint64_t x) { return std::max<uint64_t>(x, 1); }

std::string SizeAxis(const std::vector<apps::Report>& points) {
  std::set<uint64_t> sizes;
  for (const apps::Report& point : points) sizes.insert(CountOf(point, "size"));
  const std::string tics = absl::StrJoin(sizes, ", ", [](std::string* text, uint64_t size) {
    absl::StrAppend(text, "'", apps::FormatSize(size), "' ", PositionOf(size));
  });
  return absl::StrCat("set logscale x 2\nset xrange [", PositionOf(*sizes.begin()),
                      "/1.5:", PositionOf(*sizes.rbegin()),
                      "*1.5]\nset xtics rotate by 45 right font ',9' (", tics,
                      ")\nset xlabel 'Bytes in a call'\n");
}

std::string Panel(SweepOver over, const Curves& curves, const std::string& y_key,
                  const std::string& label) {
  const bool by_window = over == SweepOver::kWindows;
  std::vector<std::string> lines;
  std::string data;
  for (const auto& [name, curve] : curves) {
    lines.push_back(absl::StrCat(
        "'-' with linespoints pointtype 7 pointsize 0.4 title '",
        by_window ? absl::StrCat(name, " in flight") : "size " + apps::FormatSize(name), "'"));
    // A setting that was measured several times is drawn at its median.
    std::map<uint64_t, std::vector<double>> figures;
    for (const apps::Report* point : curve) {
      if (const std::optional<double> y = point->Number(y_key))
        figures[CountOf(*point, XKeyOf(over))].push_back(*y);
    }
    for (auto& [x, ys] : figures) {
      std::ranges::sort(ys);
      absl::StrAppend(&data, PositionOf(x), " ", apps::FormatNumber(ys[ys.size() / 2]), "\n");
    }
    data += "e\n";
  }
  return absl::StrCat("set ylabel '", label, "'\nplot ", absl::StrJoin(lines, ", "), "\n", data);
}

}  // namespace

const std::vector<std::string>& SweepColumns(SweepOver over) {
  static const std::vector<std::string> kOverWindows = {
      "size",    "window",    "calls_per_s", "gbps",    "p50_us",     "p99_us",
      "p999_us", "completed", "failed",      "corrupt", "retransmits"};
  static const std::vector<std::string> kOverRates = {
      "size",    "offered_per_s", "calls_per_s", "gbps",    "p50_us",      "p99_us",
      "p999_us", "completed",     "failed",      "corrupt", "retransmits", "unsent"};
  static const std::vector<std::string> kOverSessions = {
      "size",    "sessions",  "calls_per_s", "packets_per_call", "p50_us",     "p99_us",
      "p999_us", "completed", "failed",      "corrupt",          "retransmits"};
  if (over == SweepOver::kSessions) return kOverSessions;
  return over == SweepOver::kWindows ? kOverWindows : kOverRates;
}

std::string SweepHeading(SweepOver over) {
  return TableLine(over, [](const std::string& column) { return column; });
}

std::string SweepRow(SweepOver over, const apps::Report& point) {
  return TableLine(over, [&](const std::string& column) {
    if (column == "size") return apps::FormatSize(CountOf(point, "size"));
    return point.Number(column) ? Field(point, column) : "-";
  });
}

std::string SweepCsvHeading(SweepOver over) {
  return absl::StrJoin(SweepColumns(over), ",") + "\n";
}

std::string SweepCsvRow(SweepOver over, const apps::Report& point) {
  const auto append_field = [&](std::string* line, const std::string& column) {
    *line += Field(point, column);
  };
  return absl::StrJoin(SweepColumns(over), ",", append_field) + "\n";
}

std::string SweepPlotScript(SweepOver over, const std::vector<apps::Report>& points,
                            const std::string& title) {
  const Curves curves = CurvesOf(points, over == SweepOver::kWindows ? "window" : "size");
  if (curves.empty()) return "";
  const auto panel = [&](const char* y_key, const char* label) {
    return Panel(over, curves, y_key, label);
  };
  const std::string start = absl::StrCat("set multiplot layout 2,2 title '", title,
                                         "'\nset grid\nset key top left font ',9'\n");
  const char* const linear = "unset logscale y\nset yrange [0:*]\nset format y '%g'\n";
  const char* const logarithmic = "set yrange [*:*]\nset logscale y\nset format y '%.0s%c'\n";
  if (over == SweepOver::kSessions) {
    return absl::StrCat(
        start, "set xlabel 'Sessions'\nset logscale x\nset format x '%.0s%c'\n", linear,
        "set format y '%.1s%c'\nset key bottom\n", panel("calls_per_s", "Calls a second"),
        "unset key\n", linear, panel("packets_per_call", "Packets a call, both ways"),
        panel("p50_us", "Median latency, us"), panel("p99_us", "99th percentile, us"));
  }
  if (over == SweepOver::kRates) {
    return absl::StrCat(
        start, "set xlabel 'Calls offered a second'\nset format x '%.1s%c'\n", linear,
        "set format y '%.1s%c'\n", panel("calls_per_s", "Calls completed a second"), "unset key\n",
        logarithmic, panel("p50_us", "Median latency, us"), panel("p99_us", "99th percentile, us"),
        panel("p999_us", "99.9th percentile, us"));
  }
  return absl::StrCat(start, SizeAxis(points), linear, panel("gbps", "Payload, Gb/s"),
                      "unset key\n", logarithmic, panel("calls_per_s", "Calls a second"),
                      panel("p50_us", "Median latency, us"),
                      panel("p99_us", "99th percentile, us"));
}

}  // namespace flit::bench
