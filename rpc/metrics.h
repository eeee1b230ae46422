// Formats an endpoint's statistics for Prometheus.
#pragma once

#include <span>
#include <string>

#include "flit/rpc/server.h"
#include "flit/rpc/stats.h"

namespace flit {

// The Content-Type of FormatPrometheus's output.
inline constexpr char kPrometheusContentType[] = "text/plain; version=0.0.4; charset=utf-8";

// Prometheus's text format, with the label shard="i" on the figures of `shards[i]`.
std::string FormatPrometheus(std::span<const EndpointStats> shards);

// The same for all of a server's dispatch threads. One that does not answer within a second
// has flit_shard_up 0, and no other figures.
std::string FormatPrometheus(const Server& server);

}  // namespace flit
