#include "flit/rpc/http/http_listener.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "flit/base/descriptor.h"
#include "flit/base/fork.h"
#include "flit/base/signals_blocked.h"
#include "flit/rpc/metrics.h"
#include "flit/transport/address.h"

namespace flit {
namespace {

// Anyone may connect, so these bound what all of them together can cost. The memory holds a
// request's headers; a larger request gets status 431.
constexpr size_t kConnectionBytes = 32 << 10;
constexpr unsigned kMostConnections = 64;
constexpr unsigned kIdleSeconds = 2;

struct Pages {
  const Server& server;
  std::function<std::string()> more_metrics;
};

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
  const std::string_view page = path;
  if (page != "/metrics" && page != "/ready") {
    return Respond(connection, MHD_HTTP_NOT_FOUND, "text/plain", "see /metrics and /ready\n");
  }
  if (method != "GET" && method != "HEAD") {
    return Respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain", "use GET\n");
  }
  const auto& [server, more_metrics] = *static_cast<const Pages*>(source);
  if (page == "/metrics") {
    return Respond(connection, MHD_HTTP_OK, kPrometheusContentType,
                   FormatPrometheus(server) + (more_metrics ? more_metrics() : ""));
  }
  return server.serving()
             ? Respond(connection, MHD_HTTP_OK, "text/plain", "serving\n")
             : Respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "text/plain", "not serving\n");
}

// libmicrohttpd could open the socket itself, but does not say why that failed.
int Listen(const addrinfo& address, int& error) {
  const int fd = socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const int on = 1, off = 0;
  if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
      (address.ai_family != AF_INET6 ||
       setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) == 0) &&
      bind(fd, address.ai_addr, address.ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
    return fd;
  }
  error = errno;
  if (fd >= 0) close(fd);
  return -1;
}

}  // namespace

class HttpListener::Daemon {
 public:
  Daemon(MHD_Daemon* daemon, std::shared_ptr<void> pages)
      : daemon_(daemon), pages_(std::move(pages)) {}
  // A child of fork() has no thread to stop, and would shut the parent's socket down.
  ~Daemon() {
    if (!fork_.inherited()) MHD_stop_daemon(daemon_);
  }

 private:
  MHD_Daemon* const daemon_;
  const std::shared_ptr<void> pages_;
  internal::ForkWatch fork_;
};

absl::StatusOr<HttpListener> HttpListener::Start(std::string_view address, const Server& server,
                                                 std::function<std::string()> more_metrics) {
  absl::StatusOr<internal::HostPort> local = internal::ParseHostPort(address);
  if (!local.ok()) return local.status();
  if (local->host.empty()) local->host = "127.0.0.1";

  const std::string action = "cannot listen on " + std::string(address);
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(local->host.c_str(), std::to_string(local->port).c_str(), &hints, &found) != 0) {
    return absl::NotFoundError(action + ": no such host");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);

  int listener = -1;  // The daemon closes it.
  int error = 0;
  for (; found != nullptr && listener < 0; found = found->ai_next) {
    listener = Listen(*found, error);
  }
  if (listener < 0) return internal::SystemError(error, action);

  const auto pages = std::make_shared<Pages>(Pages{server, std::move(more_metrics)});
  const internal::SignalsBlocked for_its_thread;
  MHD_Daemon* const daemon = MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, Answer, pages.get(),
      MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes,
      MHD_OPTION_CONNECTION_LIMIT, kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,
      MHD_OPTION_END);
  if (daemon == nullptr)
    return absl::ResourceExhaustedError(action + ": no memory, thread or descriptor is left");
  local->port = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
  return HttpListener(std::make_unique<Daemon>(daemon, pages), internal::FormatHostPort(*local));
}

HttpListener::HttpListener(std::unique_ptr<Daemon> daemon, std::string address)
    : daemon_(std::move(daemon)), address_(std::move(address)) {}

HttpListener::HttpListener(HttpListener&& other) noexcept = default;

HttpListener& HttpListener::operator=(HttpListener&& other) noexcept = default;

HttpListener::~HttpListener() = default;

}  // namespace flit
