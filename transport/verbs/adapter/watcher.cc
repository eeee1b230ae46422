#include "flit/transport/verbs/adapter/watcher.h"

#include <sys/epoll.h>

#include <cerrno>
#include <utility>

#include "flit/base/thread.h"

namespace flit::internal::verbs {

absl::StatusOr<std::unique_ptr<Watcher>> Watcher::Start() {
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return SystemError(errno, "cannot create an epoll set");
  absl::StatusOr<WakeSignal> stop = WakeSignal::Create();
  if (!stop.ok()) return stop.status();
  std::unique_ptr<Watcher> watcher(new Watcher(std::move(epoll), *std::move(stop)));
  if (absl::Status status = watcher->Add(watcher->stop_.fd(), nullptr); !status.ok()) return status;
  absl::StatusOr<std::jthread> thread =
      StartThread("flit-exchange", [self = watcher.get()] { self->Run(); });
  if (!thread.ok()) return thread.status();
  watcher->thread_ = *std::move(thread);
  return watcher;
}

absl::Status Watcher::Add(int fd, std::function<void()> serve) {
  const std::lock_guard lock(mutex_);
  epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    return SystemError(errno, "cannot watch a descriptor");
  }
  served_[fd] = std::move(serve);
  return absl::OkStatus();
}

void Watcher::Remove(int fd) {
  const std::lock_guard lock(mutex_);
  if (served_.erase(fd) != 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

void Watcher::Run() {
  for (;;) {
    // One at a time, epoll gives the ready descriptors in turn.
    epoll_event event;
    if (epoll_wait(epoll_.get(), &event, 1, -1) != 1) continue;
    const int fd = event.data.fd;
    if (fd == stop_.fd()) return;
    const std::lock_guard lock(mutex_);
    // A device that has been removed would keep its descriptor ready for ever.
    if ((event.events & EPOLLERR) != 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
    if (const auto found = served_.find(fd); found != served_.end()) found->second();
  }
}

}  // namespace flit::internal::verbs
