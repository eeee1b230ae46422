#include "flit/transport/names/name_query.h"

#include <ares.h>
#include <netdb.h>

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal {

// This runs before main, because it is not thread-safe. On Linux it only counts its callers.
[[maybe_unused]] static const int kAresStarted = ares_library_init(ARES_LIB_INIT_ALL);

absl::Status CannotResolve(const std::string& host, int error) {
  return absl::UnavailableError(
      absl::StrCat("cannot resolve \"", host, "\": ", gai_strerror(error)));
}

// Each look-up has a resolver of its own, so that a change to /etc/resolv.conf takes effect.
NameQuery::NameQuery(std::string host, const NameServers& servers) : host_(std::move(host)) {
  ares_options options = {.timeout = static_cast<int>(servers.first_timeout.count()),
                          .tries = 3,
                          .sock_state_cb = OnSocketChange,
                          .sock_state_cb_data = this};
  int status = ares_init_options(&resolver_, &options,
                                 ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
  if (status == ARES_SUCCESS && !servers.addresses.empty()) {
    status = ares_set_servers_ports_csv(resolver_, servers.addresses.c_str());
  }
  if (status == ARES_SUCCESS) {
    const ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM};
    ares_getaddrinfo(resolver_, host_.c_str(), nullptr, &hints, OnResult, this);
  } else {
    OnResult(this, status, 0, nullptr);
  }
}

const std::optional<NameAnswer>& NameQuery::Poll() {
  std::vector<pollfd> ready = sockets_;  // A copy, since processing opens and closes sockets.
  if (!answer_ && poll(ready.data(), ready.size(), 0) > 0) {
    for (const auto& [fd, wanted, found] : ready) {
      ares_process_fd(resolver_, (found & ~POLLOUT) != 0 ? fd : ARES_SOCKET_BAD,
                      (found & POLLOUT) != 0 ? fd : ARES_SOCKET_BAD);
    }
  }
  if (!answer_) ares_process_fd(resolver_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);  // Runs timeouts.
  if (answer_) Close();
  return answer_;
}

void NameQuery::Close() {
  if (resolver_ != nullptr) ares_destroy(std::exchange(resolver_, nullptr));
}

void NameQuery::OnSocketChange(void* self, int fd, int readable, int writable) {
  std::vector<pollfd>& sockets = static_cast<NameQuery*>(self)->sockets_;
  std::erase_if(sockets, [fd](const pollfd& socket) { return socket.fd == fd; });
  const auto events = static_cast<short>((readable ? POLLIN : 0) | (writable ? POLLOUT : 0));
  if (events != 0) sockets.push_back({fd, events});
}

void NameQuery::OnResult(void* self, int status, int /*timeouts*/, ares_addrinfo* result) {
  std::vector<Route> addresses;
  if (result != nullptr) {
    for (const ares_addrinfo_node* node = result->nodes; node != nullptr; node = node->ai_next) {
      std::memcpy(addresses.emplace_back().bytes.data(), node->ai_addr, node->ai_addrlen);
    }
    ares_freeaddrinfo(result);
  }
  NameQuery& query = *static_cast<NameQuery*>(self);
  if (!addresses.empty()) {
    query.answer_ = std::move(addresses);
  } else if (status == ARES_ENOTFOUND || status == ARES_EBADNAME) {
    query.answer_ = CannotResolve(query.host_, EAI_NONAME);
  } else {
    query.answer_ = CannotResolve(query.host_, status == ARES_ENODATA ? EAI_NODATA : EAI_AGAIN);
  }
}

}  // namespace flit::internal
