#include "flit/apps/startup/metrics_flag.h"

#include <utility>

#include "flit/apps/support/errors.h"

namespace flit::apps {

void AddMetricsFlag(Command& command, std::string& address) {
  command.Address("--metrics", address,
                  "Count and time each method, and serve /metrics and /ready here, over HTTP");
}

absl::StatusOr<std::optional<HttpListener>> ServeMetrics(
    const std::string& address, const Server& server, std::function<std::string()> more_metrics) {
  if (address.empty()) return std::nullopt;
  absl::StatusOr<HttpListener> listener =
      HttpListener::Start(address, server, std::move(more_metrics));
  if (absl::IsInvalidArgument(listener.status()))
    return UsageError("--metrics: " + std::string(listener.status().message()));
  if (!listener.ok()) return WithContext("--metrics", listener.status());
  PrintNote("metrics on http://" + listener->address() + "/metrics");
  return *std::move(listener);
}

}  // namespace flit::apps
