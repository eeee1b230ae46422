// Writes an endpoint's statistics in Prometheus's text format.
#include "flit/rpc/metrics.h"

#include <utf8.h>

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace flit {
namespace {

using absl::StrAppend;
using absl::StrCat;

using Shards = std::span<const std::optional<EndpointStats>>;

template <typename Stats>
struct Figure {
  const char* name;  // Counters end in _total, and the rest are gauges.
  uint64_t Stats::* value;
  const char* help;
};

using S = EndpointStats;
constexpr auto kFigures = std::to_array<Figure<S>>({
    {"calls_started_total", &S::calls_started, "Calls made."},
    {"calls_succeeded_total", &S::calls_succeeded, "Calls made that got a reply."},
    {"calls_failed_total", &S::calls_failed, "Calls made that ended with an error."},
    {"client_sessions", &S::client_sessions, "Sessions to other endpoints."},
    {"credit_stalls_total", &S::credit_stalls, "Times that a session had data but no credit."},
    {"loss_timeouts_total", &S::loss_timeouts, "Times that a session asked a quiet peer."},
    {"handler_runs_total", &S::handler_runs, "Calls given to a handler."},
    {"calls_refused_total", &S::calls_refused, "Calls turned away without running."},
    {"replies_evicted_total", &S::replies_evicted,
     "Replies dropped before their clients had them."},
    {"server_sessions", &S::server_sessions, "Sessions from other endpoints."},
    {"shared_memory_peers", &S::shared_memory_peers, "Endpoints that it shares memory with."},
    {"active_handlers", &S::active_handlers, "Requests that are arriving, queued or in a handler."},
    {"retained_bytes", &S::retained_bytes, "Replies kept until their clients have them."},
    {"client_streams", &S::client_streams, "Streams open to other endpoints."},
    {"server_streams", &S::server_streams, "Streams open from other endpoints."},
    {"stream_messages_written_total", &S::stream_messages_written, "Messages written to streams."},
    {"stream_messages_read_total", &S::stream_messages_read, "Messages read from streams."},
    {"stream_bytes", &S::stream_bytes, "Memory set aside for the windows of fast streams."},
    {"stream_queued_bytes", &S::stream_queued_bytes, "Messages written to streams, not yet sent."},
    {"packets_sent_total", &S::packets_sent, "Packets sent."},
    {"packets_received_total", &S::packets_received, "Packets received."},
    {"retransmits_total", &S::retransmits, "Requests, replies and pieces sent or asked for again."},
    {"tx_copied_bytes_total", &S::tx_bytes_copied, "Payload copied into device buffers."},
    {"rx_copied_bytes_total", &S::rx_bytes_copied, "Payload copied out of device buffers."},
    {"reassembly_bytes", &S::reassembly_bytes, "Memory reserved for multi-packet messages."},
    {"pool_bytes", &S::pool_bytes, "Memory mapped by the buffer pool."},
    {"buffers_in_use", &S::buffers_in_use, "Pool buffers that are held."},
    {"bulk_bytes_total", &S::bulk_bytes, "Payload moved through bulk handles."},
    {"congestion_marks_total", &S::congestion_marks, "ECN marks that this client has heeded."},
    {"packets_reordered_total", &S::packets_reordered,
     "Packets that waited for one they overtook."},
    {"rail_failures_total", &S::rail_failures, "Times that a session took a rail down."},
});

using R = RdmaStats;
constexpr auto kRdmaFigures = std::to_array<Figure<R>>({
    {"rdma_written_bytes_total", &R::bytes_written, "Payload moved by RDMA WRITE."},
    {"rdma_read_bytes_total", &R::bytes_read, "Payload fetched by RDMA READ."},
    {"rdma_fallbacks_total", &R::fallbacks, "Transfers that RDMA left to datagrams."},
    {"rdma_connections", &R::connections, "RC queue pairs."},
    {"rdma_connections_made_total", &R::connections_made, "RC queue pairs made."},
    {"rdma_connections_evicted_total", &R::connections_evicted, "Those closed to make room."},
    {"rdma_connections_broken_total", &R::connections_broken, "Those that failed or stalled."},
});

using C = RegistrationStats;
constexpr auto kCacheFigures = std::to_array<Figure<C>>({
    {"registration_hits_total", &C::hits, "Registrations found in the cache."},
    {"registration_misses_total", &C::misses, "Registrations made for RDMA."},
    {"registration_evictions_total", &C::evictions, "Registrations dropped to make room."},
    {"registration_entries", &C::entries, "Registrations in the cache."},
    {"registration_bytes", &C::bytes, "Memory that the cache keeps registered."},
});

constexpr auto kDrops = std::to_array<std::pair<const char*, uint64_t DropStats::*>>({
    {"malformed", &DropStats::malformed},
    {"unknown_session", &DropStats::unknown_session},
    {"duplicate", &DropStats::duplicate},
    {"device_receive", &DropStats::device_receive},
    {"device_send", &DropStats::device_send},
    {"unauthenticated", &DropStats::unauthenticated},
    {"unproven_address", &DropStats::unproven_address},
});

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
void AddFigures(Page& page, const Figures& figures, Part part) {
  for (const auto& figure : figures) {
    const bool counter = std::string_view(figure.name).ends_with("_total");
    page.ForShards(
        figure.name, counter ? "counter" : "gauge", figure.help,
        [&](const EndpointStats& shard) { page.Sample(std::invoke(part, shard).*figure.value); });
  }
}

std::string Format(Shards shards) {
  Page page(shards);
  AddFigures(page, kFigures, std::identity());
  AddFigures(page, kRdmaFigures, &S::rdma);
  AddFigures(page, kCacheFigures, &S::registrations);
  page.ForShards("longest_poll_gap_seconds", "gauge", "The longest time between two polls.",
                 [&](const EndpointStats& shard) { page.Sample(Seconds(shard.longest_poll_gap)); });
  page.ForShards("dropped_packets_total", "counter", "Packets discarded.",
                 [&](const EndpointStats& shard) {
                   for (const auto& [reason, count] : kDrops) {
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
