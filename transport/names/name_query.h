// One look-up of a host name with c-ares, which reads /etc/hosts and asks the name servers of
// /etc/resolv.conf. It has no thread, and makes progress only inside Poll().
#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/fork.h"
#include "flit/transport/transport.h"

struct ares_addrinfo;
struct ares_channeldata;

namespace flit::internal {

// At least one address, the best first. Each route holds a sockaddr_in or a sockaddr_in6.
using NameAnswer = absl::StatusOr<std::vector<Route>>;

struct NameServers {
  std::string addresses = {};  // Such as "127.0.0.1:5353". Empty: those of /etc/resolv.conf.
  // Each server is tried three times, and the wait doubles: about ten seconds in all, as in glibc.
  std::chrono::milliseconds first_timeout{1500};
};

// UNAVAILABLE, with the system's words for `error`, which is one of getaddrinfo()'s.
absl::Status CannotResolve(const std::string& host, int error);

// It may be destroyed at any time, even in a child of fork(). That neither waits nor sends.
class NameQuery {
 public:
  NameQuery(std::string host, const NameServers& servers);
  ~NameQuery() { Close(); }

  // Reads replies and resends overdue questions, without waiting. Returns nullopt until it ends.
  const std::optional<NameAnswer>& Poll();

  // A child of fork() shares the parent's sockets, and must not Poll() them.
  bool inherited() const { return fork_.inherited(); }

 private:
  static void OnSocketChange(void* self, int fd, int readable, int writable);
  static void OnResult(void* self, int status, int timeouts, ares_addrinfo* result);
  void Close();

  const std::string host_;
  ares_channeldata* resolver_ = nullptr;  // Null once the look-up has ended.
  std::vector<pollfd> sockets_;
  std::optional<NameAnswer> answer_;
  ForkWatch fork_;
};

}  // namespace flit::internal
