#include "flit/apps/common/metrics_server.h"

#include <httplib.h>

#include <cstdio>

#include "flit/apps/common/errors.h"
#include "flit/rpc/metrics.h"
#include "flit/transport/address.h"

namespace flit::apps {
namespace {

constexpr size_t kThreads = 4;

}  // namespace

void AddMetricsFlag(Command& command, std::string& address) {
  command.Address("--metrics", address,
                  "Count and time each method, and serve Prometheus metrics here, at /metrics");
}

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(const std::string& address,
                                                                    const Server& source) {
  absl::StatusOr<internal::HostPort> local = internal::ParseHostPort(address);
  if (!local.ok()) return UsageError("--metrics: " + std::string(local.status().message()));
  if (local->host.empty()) local->host = "0.0.0.0";

  auto http = std::make_unique<httplib::Server>();
  http->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The default, SO_REUSEPORT, would let two servers share a port and each answer half the scrapes.
  http->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  // An idle connection would hold a thread, and delay stopping.
  http->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1);
  // Before any body is read, so that nobody can make the server hold one.
  http->set_pre_routing_handler(
      [&source](const httplib::Request& request, httplib::Response& reply) {
        if (request.path != "/metrics") {
          reply.status = 404;
          reply.set_content("see /metrics\n", "text/plain");
        } else if (request.method != "GET" && request.method != "HEAD") {
          reply.status = 405;
        } else {
          reply.status = 200;
          reply.set_content(FormatPrometheus(source), kPrometheusContentType);
        }
        return httplib::Server::HandlerResponse::Handled;
      });

  errno = 0;
  const int port = local->port == 0 ? http->bind_to_any_port(local->host)
                   : http->bind_to_port(local->host, local->port) ? local->port
                                                                  : -1;
  if (port < 0) {
    const std::string action = "--metrics: cannot listen on " + address;
    return errno != 0 ? SystemError(action) : absl::NotFoundError(action + ": no such host");
  }
  local->port = port;
  std::unique_ptr<MetricsServer> server(new MetricsServer(std::move(http)));
  std::fprintf(stderr, "metrics on http://%s/metrics\n",
               OneLine(internal::FormatHostPort(*local)).c_str());
  return server;
}

MetricsServer::MetricsServer(std::unique_ptr<httplib::Server> http)
    : http_(std::move(http)), thread_([this] { http_->listen_after_bind(); }) {
  // Until then, stop() would do nothing.
  while (!http_->is_running()) std::this_thread::yield();
}

MetricsServer::~MetricsServer() {
  http_->stop();
  thread_.join();
}

}  // namespace flit::apps
