#include "flit/transport/dpdk/interrupt_watch.h"

#include <cerrno>

namespace flit::internal {

absl::StatusOr<InterruptWatch> InterruptWatch::Create(std::span<const Source> sources) {
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  bool watching = epoll.valid();
  for (const Source& source : sources) {
    epoll_event event = {.events = source.edges ? EPOLLIN | EPOLLET : EPOLLIN};
    watching = watching && epoll_ctl(epoll.get(), EPOLL_CTL_ADD, source.fd, &event) == 0;
  }
  if (!watching) return SystemError(errno, "cannot watch the DPDK port's interrupts");
  return InterruptWatch(std::move(epoll), sources.size());
}

void InterruptWatch::Forget() {
  epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
}

}  // namespace flit::internal
