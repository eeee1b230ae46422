#include "flit/transport/udp/spare_sockets.h"

#include <sys/epoll.h>

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

constexpr Duration kBetweenOpenings = std::chrono::seconds(1);
constexpr Duration kLifeUnused = std::chrono::seconds(2);
// A client reconnects after half its lease of idleness, which by default is well within this.
constexpr Duration kLifeIdle = std::chrono::seconds(120);
// A session has been opened through a socket only if both a cookie and a welcome came.
constexpr uint64_t kDatagramsOfAHandshake = 2;

}  // namespace

SpareSockets::Spare::Spare(UdpSocket opened, DatagramMemory memory, SpareSockets& owner,
                           Instant now)
    : socket(std::move(opened)),
      receiver(socket, ReceivePool::Create(std::move(memory)), owner.counters_),
      closes_at(now + kLifeUnused) {
  receiver.ExpectPieces();
}

std::optional<Route> SpareSockets::Detour(Route route, Instant now) {
  if (now >= next_opening_) OpenAnother(now);
  if (spares_[newest_] == nullptr) return std::nullopt;
  SetSource(route, htonl(newest_ + 1));
  return route;
}

void SpareSockets::OpenAnother(Instant now) {
  next_opening_ = now + kBetweenOpenings;
  const size_t index = std::find(spares_.begin(), spares_.end(), nullptr) - spares_.begin();
  if (index == spares_.size()) {
    // All are in use, so they take turns. Most of them are new to any one peer.
    newest_ = (newest_ + 1) % spares_.size();
    return;
  }
  if (!epoll_.valid()) epoll_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
  absl::StatusOr<UdpSocket> socket = OpenSibling(main_);
  absl::StatusOr<DatagramMemory> memory = DatagramMemory::Create(ReceivePool::kBuffers);
  epoll_event event = {.events = EPOLLIN, .data = {.u64 = index}};
  if (!socket.ok() || !memory.ok() ||
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket->fd.get(), &event) != 0) {
    return;
  }
  spares_[index] = std::make_unique<Spare>(*std::move(socket), *std::move(memory), *this, now);
  newest_ = index;
  ++open_;
}

int SpareSockets::SocketFor(const Route& route) const {
  const uint32_t number = SpareSocketOf(route);
  return number == 0 || spares_[number - 1] == nullptr ? -1 : spares_[number - 1]->socket.fd.get();
}

RxBurst SpareSockets::Receive(Instant now) {
  epoll_event event{};
  if (epoll_wait(epoll_.get(), &event, 1, 0) == 1) {
    Spare& spare = *spares_[event.data.u64];
    spare.socket.may_have_errors |= (event.events & EPOLLERR) != 0;
    const RxBurst burst = spare.receiver.Receive();
    spare.datagrams += burst.packets.size();
    if (!burst.packets.empty())
      spare.closes_at = now + (spare.datagrams >= kDatagramsOfAHandshake ? kLifeIdle : kLifeUnused);
    return {.packets = burst.packets, .drained = false};
  }
  for (std::unique_ptr<Spare>& spare : spares_) {
    if (spare == nullptr || now < spare->closes_at) continue;
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, spare->socket.fd.get(), nullptr);
    spare.reset();
    --open_;
  }
  return {};
}

bool SpareSockets::HasPackets() const {
  epoll_event event{};
  return epoll_wait(epoll_.get(), &event, 1, 0) == 1;
}

Duration SpareSockets::AgeOfOldestDatagram() const {
  Duration age{};
  for (const std::unique_ptr<Spare>& spare : spares_) {
    if (spare != nullptr) age = std::max(age, internal::AgeOfOldestDatagram(spare->socket));
  }
  return age;
}

void SpareSockets::CloseInChild() {
  for (const std::unique_ptr<Spare>& spare : spares_) {
    if (spare != nullptr) spare->socket.fd = UniqueFd();
  }
}

}  // namespace flit::internal
