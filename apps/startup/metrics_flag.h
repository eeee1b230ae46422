// --metrics HOST:PORT.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/rpc/http/http_listener.h"

namespace flit::apps {

// `address` stays empty if the flag is not given.
void AddMetricsFlag(Command& command, std::string& address);

// Prints "metrics on http://HOST:PORT/metrics" on stderr. An empty `address` starts nothing.
absl::StatusOr<std::optional<HttpListener>> ServeMetrics(
    const std::string& address, const Server& server,
    std::function<std::string()> more_metrics = {});

}  // namespace flit::apps
