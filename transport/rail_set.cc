#include "flit/transport/rail_set.h"

#include <sys/epoll.h>

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

// The longest sleep when a rail has no descriptor, because the process has run out of them.
constexpr Duration kBlindSleep = std::chrono::microseconds(200);

struct RailRegistrations final : Registration {
  const Registration* OnRail(size_t rail) const override {
    return rail < each.size() ? each[rail].get() : nullptr;
  }

  std::vector<std::unique_ptr<Registration>> each;
};

}  // namespace

RailSet::~RailSet() {
  // The other rails refer to the first, so it is destroyed last.
  while (!rails_.empty()) rails_.pop_back();
}

absl::StatusOr<std::unique_ptr<Registration>> RailSet::Register(std::span<std::byte> memory) {
  if (size() == 1) return rails_[0]->Register(memory);
  auto all = std::make_unique<RailRegistrations>();
  for (const auto& rail : rails_) {
    absl::StatusOr<std::unique_ptr<Registration>> registration = rail->Register(memory);
    if (!registration.ok()) return registration.status();
    all->each.push_back(*std::move(registration));
  }
  return all;
}

std::string RailSet::LocalAddress() const {
  std::string all;
  for (const auto& rail : rails_) all += (all.empty() ? "" : ",") + rail->LocalAddress();
  return all;
}

TransportCounters RailSet::counters() const {
  TransportCounters sum;
  for (const auto& rail : rails_) {
    const TransportCounters counters = rail->counters();
    sum.send_drops += counters.send_drops;
    sum.receive_drops += counters.receive_drops;
    sum.tail_bytes_copied += counters.tail_bytes_copied;
  }
  return sum;
}

Duration RailSet::max_sleep() const {
  Duration least = kForever;
  for (const auto& rail : rails_) least = std::min(least, rail->properties().max_sleep);
  return least;
}

void RailSet::Wait(Instant until) {
  if (size() == 1 || rails_[0]->properties().virtual_time) return rails_[0]->Wait(until);
  std::array<pollfd, kMostRails> descriptors = {};
  for (size_t rail = 0; rail < size(); ++rail) {
    descriptors[rail] = {rails_[rail]->Descriptor(), POLLIN};
    if (descriptors[rail].fd < 0) until = std::min(until, Instant::clock::now() + kBlindSleep);
  }
  WaitForAny(std::span(descriptors).first(size()), until);
}

Instant RailSet::EarliestArrival() {
  Instant earliest = kNever;
  for (const auto& rail : rails_) earliest = std::min(earliest, rail->EarliestArrival());
  return earliest;
}

int RailSet::Descriptor() {
  if (size() == 1) return rails_[0]->Descriptor();
  if (epoll_.valid()) return epoll_.get();
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  for (const auto& rail : rails_) {
    epoll_event event = {.events = EPOLLIN};
    if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, rail->Descriptor(), &event) != 0) return -1;
  }
  epoll_ = std::move(epoll);
  return epoll_.get();
}

}  // namespace flit::internal
