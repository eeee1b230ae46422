// An endpoint inside an application's own epoll loop, beside a timer that is not Flit's.
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <iostream>
#include <string>

#include "flit/rpc/server.h"
#include "or_exit.h"

constexpr flit::MethodId kShout = 1;
constexpr int kTicks = 3;

void Shout(flit::Request request) {
  std::string text(request.text());
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  flit::MsgBuf reply = request.Copy(text);
  std::move(request).Reply(std::move(reply));
}

// Rounds up, so that the loop does not spin through the last millisecond.
int MillisecondsUntil(flit::Instant deadline, flit::Instant now) {
  const flit::Duration wait = std::clamp<flit::Duration>(deadline - now, {}, std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
}

int main() {
  const flit::Server server = OrExit(flit::Server::Start(
      {}, [](flit::Endpoint& endpoint, int) { endpoint.Handle(kShout, Shout); }));
  flit::Endpoint endpoint = OrExit(flit::Endpoint::Create());
  flit::Session session = endpoint.Connect(server.address());

  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  for (const int fd : {timer, endpoint.descriptor()}) {
    epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
      std::perror("epoll_ctl");
      return 1;
    }
  }
  const auto set_timer = [timer] {
    const itimerspec in_10ms = {.it_value = {.tv_nsec = 10'000'000}};
    timerfd_settime(timer, 0, &in_10ms, nullptr);
  };

  set_timer();
  for (int replies = 0; replies < kTicks;) {
    // Just before each wait, since a call made since the last poll has yet to be sent.
    const int timeout = MillisecondsUntil(endpoint.NextDeadline(), endpoint.Now());
    epoll_event event = {};
    uint64_t expiries = 0;
    if (epoll_wait(epoll, &event, 1, timeout) == 1 && event.data.fd == timer &&
        read(timer, &expiries, sizeof(expiries)) > 0) {
      session.Call(kShout, session.Copy("tick " + std::to_string(replies + 1)),
                   [&](absl::StatusOr<flit::MsgBuf> reply) {
                     std::cout << OrExit(std::move(reply)).text() << "\n";
                     ++replies;
                     set_timer();
                   });
    }
    endpoint.Poll();
  }
}
