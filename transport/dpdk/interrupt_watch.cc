#include "flit/transport/dpdk/interrupt_watch.h"

#include <algorithm>
#include <cerrno>

namespace flit::internal {

absl::StatusOr<InterruptWatch> InterruptWatch::Create(std::span<const Source> sources) {
  InterruptWatch watch(UniqueFd(epoll_create1(EPOLL_CLOEXEC)));
  if (absl::Status status = watch.Add(sources); !status.ok()) return status;
  return watch;
}

absl::Status InterruptWatch::Add(std::span<const Source> sources) {
  for (const Source& source : sources) {
    epoll_event event = {.events = source.edges ? EPOLLIN | EPOLLET : EPOLLIN};
    if (!epoll_.valid() ||
        (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, source.fd, &event) != 0 && errno != EEXIST))
      return SystemError(errno, "cannot watch the DPDK port's interrupts");
  }
  events_.resize(std::max(events_.size(), sources.size() + 1));
  return absl::OkStatus();
}

void InterruptWatch::Forget() {
  epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
}

}  // namespace flit::internal
