// Writes an endpoint's statistics in Prometheus's text format.
#include "flit/rpc/metrics.h"

#include <utf8.h>

#include <functional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/rpc/api/figures.h"

namespace flit {
namespace {

namespace figures = internal::figures;
using absl::StrAppend;
using absl::StrCat;

using Shards = std::span<const std::optional<EndpointStats>>;

// Escapes `text` for a label. One that is not UTF-8 would make Prometheus refuse the whole page.
std::string LabelValue(std::string_view text) {
  std::string value;
  auto invalid = utf8::find_invalid(text.begin(), text.end());
  for (auto at = text.begin(); at != text.end(); ++at) {
    if (at > invalid) invalid = utf8::find_invalid(at, text.end());
    if (*at == '\\' || *at == '"') value += '\\';
    if (*at == '\n') {
      value += "\\n";
    } else if (at == invalid || static_cast<uint8_t>(*at) < ' ') {
      value += "\uFFFD";
    } else {
      value += *at;
    }
  }
  return value;
}

std::string Seconds(Duration time) {
  return absl::StrFormat("%.15g", static_cast<double>(time.count()) / 1e9);
}

// Writes a page of metrics. Prometheus wants the samples of one metric together, so each metric
// visits every shard.
class Page {
 public:
  explicit Page(Shards shards) : shards_(shards) {
    Begin("shard_up", "gauge", "Whether the dispatch thread answered in time.");
    for (size_t shard = 0; shard < shards_.size(); ++shard) {
      labels_ = LabelOf(shard);
      Sample(shards_[shard] ? 1 : 0);
    }
  }

  template <typename Write>
  void ForShards(const char* name, const char* type, const char* help, Write write) {
    Begin(name, type, help);
    for (size_t shard = 0; shard < shards_.size(); ++shard) {
      labels_ = LabelOf(shard);
      if (shards_[shard]) write(*shards_[shard]);
    }
  }

  template <typename Write>
  void ForMethods(const char* name, const char* type, const char* help, Write write) {
    ForShards(name, type, help, [&](const EndpointStats& shard) {
      const std::string of_shard = labels_;
      for (const MethodStats& method : shard.methods) {
        const std::string id = StrCat(method.id);
        labels_ = StrCat(of_shard, ",method=\"", method.name.empty() ? id : LabelValue(method.name),
                         "\",method_id=\"", id, "\"");
        write(method);
      }
    });
  }

  void Sample(const absl::AlphaNum& value, const char* suffix = "", const char* label = nullptr,
              const std::string& label_value = {}) {
    StrAppend(&text_, std::exchange(heading_, {}), name_, suffix, "{", labels_,
              label == nullptr ? "" : StrCat(",", label, "=\"", label_value, "\""), "} ", value,
              "\n");
  }

  std::string Take() { return std::move(text_); }

 private:
  static std::string LabelOf(size_t shard) { return StrCat("shard=\"", shard, "\""); }

  void Begin(const char* name, const char* type, const char* help) {
    name_ = StrCat("flit_", name);
    heading_ = StrCat("# HELP ", name_, " ", help, "\n# TYPE ", name_, " ", type, "\n");
  }

  Shards shards_;
  std::string text_;
  std::string name_;
  std::string heading_;  // Written with the metric's first sample, and then empty.
  std::string labels_;
};

void WriteMethods(Page& page) {
  page.ForMethods("method_started_total", "counter", "Calls given to the method's handler.",
                  [&](const MethodStats& method) { page.Sample(method.started); });
  page.ForMethods("method_answered_total", "counter", "Calls that the method has answered.",
                  [&](const MethodStats& method) {
                    for (size_t code = 0; code < method.answered.size(); ++code) {
                      if (code != 0 && method.answered[code] == 0) continue;
                      page.Sample(method.answered[code], "", "code",
                                  absl::StatusCodeToString(static_cast<absl::StatusCode>(code)));
                    }
                  });
  page.ForMethods("method_latency_seconds", "histogram", "From a whole request to its answer.",
                  [&](const MethodStats& method) {
                    uint64_t count = 0;
                    for (size_t i = 0; i < MethodStats::kBuckets; ++i) {
                      const bool last = i + 1 == MethodStats::kBuckets;
                      page.Sample(count += method.latencies[i], "_bucket", "le",
                                  last ? "+Inf" : Seconds(MethodStats::BucketBound(i)));
                    }
                    page.Sample(Seconds(method.total_latency), "_sum");
                    page.Sample(count, "_count");
                  });
}

// `part` gives the struct that the figures are members of.
template <typename Figures, typename Part>
void AddFigures(Page& page, const Figures& table, Part part) {
  for (const auto& figure : table) {
    const bool counter = std::string_view(figure.name).ends_with("_total");
    page.ForShards(
        figure.name, counter ? "counter" : "gauge", figure.help,
        [&](const EndpointStats& shard) { page.Sample(std::invoke(part, shard).*figure.value); });
  }
}

std::string Format(Shards shards) {
  Page page(shards);
  AddFigures(page, figures::kFigures, std::identity());
  AddFigures(page, figures::kRdmaFigures, &EndpointStats::rdma);
  AddFigures(page, figures::kCacheFigures, &EndpointStats::registrations);
  page.ForShards("longest_poll_gap_seconds", "gauge", "The longest time between two polls.",
                 [&](const EndpointStats& shard) { page.Sample(Seconds(shard.longest_poll_gap)); });
  page.ForShards("dropped_packets_total", "counter", "Packets discarded.",
                 [&](const EndpointStats& shard) {
                   for (const auto& [reason, count] : figures::kDrops) {
                     page.Sample(shard.drops.*count, "", "reason", reason);
                   }
                 });
  WriteMethods(page);
  return page.Take();
}

}  // namespace

std::string FormatPrometheus(std::span<const EndpointStats> shards) {
  return Format(std::vector<std::optional<EndpointStats>>(shards.begin(), shards.end()));
}

std::string FormatPrometheus(const Server& server) {
  return Format(server.AllStats(std::chrono::seconds(1)));
}

}  // namespace flit
