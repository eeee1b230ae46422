#include "flit/apps/shell/stats_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::shell {
namespace {

using Json = nlohmann::ordered_json;
using inspection::Stats;

const char* PathName(bool shared_memory) { return shared_memory ? "shared memory" : "network"; }

// Null for a time that has not been measured.
Json InMicroseconds(uint64_t nanoseconds) {
  return nanoseconds == 0 ? Json() : Json(static_cast<double>(nanoseconds) / 1e3);
}

template <typename Session>
Json SessionRow(const Session& session) {
  return {{"address", session.address()},
          {"path", PathName(session.shared_memory())},
          {"rails", session.rails()},
          {"packet_bytes", session.packet_bytes()},
          {"active_calls", session.active_calls()}};
}

Json OutgoingRow(const Stats::Outgoing& session) {
  Json row = SessionRow(session);
  row["state"] = absl::AsciiStrToLower(Stats::Outgoing::State_Name(session.state()));
  row["rtt_us"] = InMicroseconds(session.rtt_ns());
  row["min_rtt_us"] = InMicroseconds(session.min_rtt_ns());
  row["retransmits"] = session.retransmits();
  row["reconnects"] = session.reconnects();
  return row;
}

Json MethodRow(const Stats::Method& method) {
  Json row = {{"name", method.name()},
              {"id", method.id()},
              {"kind", method.streams() ? "stream" : "call"},
              {"active", method.active()}};
  if (!method.has_counts()) return row;
  const Stats::Method::Counts& counts = method.counts();
  row["started"] = counts.started();
  row["succeeded"] = counts.succeeded();
  row["failed"] = counts.failed();
  row["mean_us"] = InMicroseconds(counts.total_latency_ns() /
                                  std::max<uint64_t>(counts.succeeded() + counts.failed(), 1));
  return row;
}

template <typename Items, typename MakeRow>
Json Rows(const Items& items, MakeRow make_row) {
  Json rows = Json::array();
  for (const auto& item : items) rows.push_back(make_row(item));
  return rows;
}

Json ThreadObject(const ThreadReport& thread) {
  Json figures = Json::object();
  for (const Stats::Figure& figure : thread.stats.figures())
    figures[figure.name()] = figure.value();
  return {{"thread", thread.health.thread},
          {"serving", thread.health.serving},
          {"path", PathName(thread.shared_memory)},
          {"round_trip_us", Microseconds(thread.round_trip)},
          {"figures", figures},
          {"incoming", Rows(thread.stats.incoming(), SessionRow<Stats::Incoming>)},
          {"outgoing", Rows(thread.stats.outgoing(), OutgoingRow)},
          {"methods", Rows(thread.stats.methods(), MethodRow)}};
}

std::string CellOf(const Json& value) {
  if (value.is_null() || (value.is_string() && value.get<std::string>().empty())) return "-";
  if (value.is_string()) return OneLine(value.get<std::string>());
  return value.is_number_float() ? FormatNumber(value.get<double>()) : value.dump();
}

// The first row's keys are the headings. `total` may be more than there are rows.
std::string Table(const std::string& title, const Json& rows, uint64_t total) {
  if (rows.empty()) return "";
  std::vector<std::string> lines(rows.size() + 1);
  for (const auto& column : rows.front().items()) {
    std::vector<std::string> cells = {column.key()};
    for (const Json& row : rows) cells.push_back(CellOf(row.value(column.key(), Json())));
    const int width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < cells.size(); ++i)
      absl::StrAppendFormat(&lines[i], "  %-*s", width, cells[i]);
  }
  std::string text = absl::StrCat(
      "\n", title, total > rows.size() ? absl::StrCat(", ", rows.size(), " of ", total) : "",
      ":\n");
  for (const std::string& line : lines)
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  return text;
}

}  // namespace

std::string FormatStatsAsJson(const std::vector<ThreadReport>& threads) {
  const Json report = {{"threads", Rows(threads, ThreadObject)}};
  return report.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string FormatStatsAsText(const std::vector<ThreadReport>& threads) {
  std::string text;
  for (const ThreadReport& thread : threads) {
    const Json object = ThreadObject(thread);
    const Json& figures = object["figures"];
    absl::StrAppend(&text, text.empty() ? "" : "\n", "Thread ", thread.health.thread, " of ",
                    thread.health.threads, thread.health.serving ? ": serving" : ": not serving",
                    ", a round trip of ", CellOf(object["round_trip_us"]), " us from here (",
                    PathName(thread.shared_memory), ")\n");
    for (const auto& figure : figures.items()) {
      if (figure.value() != 0)
        absl::StrAppendFormat(&text, "  %-32s %s\n", OneLine(figure.key()), CellOf(figure.value()));
    }
    absl::StrAppend(
        &text,
        Table("Sessions from clients", object["incoming"], figures.value("server_sessions", 0U)),
        Table("Sessions to servers", object["outgoing"], figures.value("client_sessions", 0U)),
        Table("Methods", object["methods"], 0));
  }
  return text;
}

}  // namespace flit::apps::shell
