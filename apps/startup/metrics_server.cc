#include "flit/apps/startup/metrics_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <sys/socket.h>

#include <string_view>

#include "flit/apps/support/errors.h"
#include "flit/base/signals_blocked.h"
#include "flit/rpc/metrics.h"
#include "flit/transport/address.h"

namespace flit::apps {
namespace {

// Anyone may connect, so these bound what all of them together can cost. The memory holds a
// request's headers; a larger request gets status 431.
constexpr size_t kConnectionBytes = 32 << 10;
constexpr unsigned kMostConnections = 64;
constexpr unsigned kIdleSeconds = 2;

MHD_Result Respond(MHD_Connection* connection, unsigned status, const char* type,
                   std::string body) {
  MHD_Response* response =
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
  const MHD_Result queued = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return queued;
}

// Answers as soon as the headers are in, so no body is ever read, and the connection then closes.
MHD_Result Answer(void* source, MHD_Connection* connection, const char* path, const char* verb,
                  const char* /*version*/, const char* /*body*/, size_t* /*size*/,
                  void** /*state*/) {
  const std::string_view method = verb;
  if (std::string_view(path) != "/metrics") {
    return Respond(connection, MHD_HTTP_NOT_FOUND, "text/plain", "see /metrics\n");
  }
  if (method != "GET" && method != "HEAD") {
    return Respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain", "use GET\n");
  }
  return Respond(connection, MHD_HTTP_OK, kPrometheusContentType,
                 FormatPrometheus(*static_cast<const Server*>(source)));
}

}  // namespace

void AddMetricsFlag(Command& command, std::string& address) {
  command.Address("--metrics", address,
                  "Count and time each method, and serve Prometheus metrics here, at /metrics");
}

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(const std::string& address,
                                                                    const Server& source) {
  if (address.empty()) return nullptr;
  absl::StatusOr<internal::HostPort> local = internal::ParseHostPort(address);
  if (!local.ok()) return UsageError("--metrics: " + std::string(local.status().message()));
  if (local->host.empty()) local->host = "127.0.0.1";

  const std::string action = "--metrics: cannot listen on " + address;
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(local->host.c_str(), std::to_string(local->port).c_str(), &hints, &found) != 0) {
    return absl::NotFoundError(action + ": no such host");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);

  const internal::SignalsBlocked for_its_thread;
  MHD_Daemon* daemon = nullptr;
  for (; found != nullptr && daemon == nullptr; found = found->ai_next) {
    const unsigned family = found->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : MHD_NO_FLAG;
    daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | family, local->port, nullptr, nullptr, Answer,
        const_cast<Server*>(&source), MHD_OPTION_SOCK_ADDR, found->ai_addr,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes, MHD_OPTION_CONNECTION_LIMIT,
        kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  }
  if (daemon == nullptr) return SystemError(action);
  local->port = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
  PrintNote("metrics on http://" + internal::FormatHostPort(*local) + "/metrics");
  return std::unique_ptr<MetricsServer>(new MetricsServer(daemon));
}

MetricsServer::~MetricsServer() { MHD_stop_daemon(daemon_); }

}  // namespace flit::apps
