#include "flit/tests/transport/peer.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "flit/base/die.h"

namespace flit::testing {
namespace {

void Require(bool condition, const std::string& failure) {
  if (!condition) internal::Die(failure);
}

}  // namespace

std::string Datagram(size_t size, size_t id) {
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) {
    bytes[i] = static_cast<char>((id >> (i % 4 * 8)) + i * 7 + i / 251);
  }
  return bytes;
}

bool Eventually(const std::function<bool()>& done) {
  const Instant give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  for (int tries = 0; !done(); ++tries) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    if (tries > 100) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return true;
}

Peer::Peer(std::unique_ptr<internal::Transport> transport) : transport_(std::move(transport)) {}

Peer::Peer(internal::TransportFactory& factory, std::string_view address) {
  auto opened = factory.Open(address);
  Require(opened.ok(), opened.status().ToString());
  transport_ = *std::move(opened);
}

internal::Route Peer::RouteTo(std::string_view address, Peer& other) {
  absl::StatusOr<std::optional<internal::Route>> route;
  const bool resolved = Eventually([&] {
    route = transport_->Resolve(address);
    Require(!absl::IsInvalidArgument(route.status()), route.status().ToString());
    other.Poll();
    Poll();
    return route.ok() && route->has_value();
  });
  Require(resolved, "never resolved: " + route.status().ToString());
  return **route;
}

internal::TxPacket Peer::Prepare(const internal::Route& to, std::string_view bytes, size_t head) {
  internal::TxPacket packet = {.to = to};
  Require(Eventually([&] {
            if (transport_->Acquire({&packet.buffer, 1}) == 1) return true;
            Poll();
            return false;
          }),
          "never got a buffer");
  const std::span<const std::byte> all = std::as_bytes(std::span(bytes));
  packet.size = std::min(head, all.size());
  packet.tail = all.subspan(packet.size);
  std::ranges::copy(all.first(packet.size), packet.buffer.data);
  return packet;
}

void Peer::SendBurst(const internal::Route& to, const std::vector<std::string>& datagrams) {
  std::vector<internal::TxPacket> packets;
  for (const std::string& datagram : datagrams) packets.push_back(Prepare(to, datagram));
  transport_->Send(packets);
}

void Peer::Poll() {
  for (const internal::RxPacket& packet : transport_->Receive().packets) {
    received_.push_back({std::string(AsText(packet.bytes)), packet.from});
  }
}

Peer::Received Peer::Next() {
  Require(Eventually([&] {
            if (received_.empty()) Poll();
            return !received_.empty();
          }),
          "a datagram never arrived at " + transport_->LocalAddress());
  Received next = std::move(received_.front());
  received_.pop_front();
  return next;
}

std::vector<std::string> Peer::NextBytes(size_t count) {
  std::vector<std::string> datagrams;
  while (datagrams.size() < count) datagrams.push_back(Next().bytes);
  return datagrams;
}

}  // namespace flit::testing
