// HttpListener: a server's metrics and readiness, over plain HTTP.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/rpc/server.h"

namespace flit {

// For as long as it lives, on a thread of its own, it answers anyone who can reach its address:
//   GET /metrics   FormatPrometheus(server), and then what `more_metrics` gives
//   GET /ready     status 200 while Server::serving(), and otherwise 503
class HttpListener {
 public:
  // `address` is "host:port". An empty host is loopback, and port 0 picks one. `server` must stay
  // in place, and outlive the listener. ALREADY_EXISTS: the port is taken. `more_metrics` runs on
  // the listener's thread, and must not throw.
  static absl::StatusOr<HttpListener> Start(std::string_view address, const Server& server,
                                            std::function<std::string()> more_metrics = {});

  HttpListener(HttpListener&& other) noexcept;
  HttpListener& operator=(HttpListener&& other) noexcept;
  ~HttpListener();

  const std::string& address() const { return address_; }

 private:
  class Daemon;

  HttpListener(std::unique_ptr<Daemon> daemon, std::string address);

  std::unique_ptr<Daemon> daemon_;
  std::string address_;
};

}  // namespace flit
