#include "flit/apps/gateway/joint_loop.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "absl/time/time.h"
#include "flit/apps/gateway/operation.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::gateway {
namespace {

constexpr int kPollsInARow = 16;
constexpr int kEventsInARow = 256;

bool Subscribe(const internal::UniqueFd& epoll, int operation, int descriptor, uint32_t events) {
  epoll_event event = {.events = events};
  return epoll_ctl(epoll.get(), operation, descriptor, &event) == 0;
}

}  // namespace

JointLoop::JointLoop(Endpoint& endpoint)
    : endpoint_(endpoint),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)),
      sources_(epoll_create1(EPOLL_CLOEXEC)),
      trigger_(epoll_create1(EPOLL_CLOEXEC)) {}

absl::StatusOr<std::unique_ptr<JointLoop>> JointLoop::Create(Endpoint& endpoint) {
  std::unique_ptr<JointLoop> loop(new JointLoop(endpoint));
  if (Subscribe(loop->sources_, EPOLL_CTL_ADD, loop->timer_.get(), EPOLLIN) &&
      Subscribe(loop->sources_, EPOLL_CTL_ADD, endpoint.descriptor(), EPOLLIN) &&
      Subscribe(loop->trigger_, EPOLL_CTL_ADD, loop->sources_.get(), 0)) {
    return loop;
  }
  return SystemError("cannot make an event loop");
}

void JointLoop::Run(grpc::CompletionQueue& queue, Duration spin, Function<bool()> is_done) {
  std::jthread watcher([&](const std::stop_token& stop) { Watch(stop, queue); });
  for (Instant last_work = endpoint_.Now(); !is_done();) {
    int polls = 0;
    while (polls < kPollsInARow && endpoint_.Poll()) ++polls;
    const Instant now = endpoint_.Now();
    if (polls != 0) last_work = now;
    const Instant deadline =
        polls == kPollsInARow || now - last_work < spin ? now : endpoint_.NextDeadline();
    if (deadline > now) WakeBy(deadline);
    for (int events = 0; events < kEventsInARow; ++events) {
      if (!TakeEvent(queue, /*wait=*/events == 0 && deadline > now && !is_done())) break;
      last_work = now;
    }
  }
  WakeBy(endpoint_.Now());
  while (is_armed_) TakeEvent(queue, /*wait=*/true);
  watcher.request_stop();
  WakeBy(endpoint_.Now());
  watcher.join();
  queue.Shutdown();
  TakeEvent(queue, /*wait=*/true);
}

bool JointLoop::TakeEvent(grpc::CompletionQueue& queue, bool wait) {
  void* tag = nullptr;
  bool ok = false;
  const gpr_timespec until =
      wait ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (queue.AsyncNext(&tag, &ok, until) != grpc::CompletionQueue::GOT_EVENT) return false;
  if (tag == this) {
    is_armed_ = false;
    return false;
  }
  static_cast<Operation*>(tag)->Complete(ok);
  return true;
}

void JointLoop::WakeBy(Instant deadline) {
  // Setting the timer also takes back its expiry.
  if (deadline < timer_due_ || timer_due_ <= endpoint_.Now()) {
    timer_due_ = deadline;
    const itimerspec due = {.it_value =
                                absl::ToTimespec(absl::FromChrono(deadline.time_since_epoch()))};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &due, nullptr);
  }
  if (!std::exchange(is_armed_, true))
    Subscribe(trigger_, EPOLL_CTL_MOD, sources_.get(), EPOLLIN | EPOLLONESHOT);
}

void JointLoop::Watch(const std::stop_token& stop, grpc::CompletionQueue& queue) {
  while (true) {
    epoll_event event;
    if (epoll_wait(trigger_.get(), &event, 1, -1) != 1) continue;
    if (stop.stop_requested()) return;
    alarm_.Set(&queue, gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }
}

}  // namespace flit::apps::gateway
