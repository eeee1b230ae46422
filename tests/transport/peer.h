// Drives a transport as an endpoint would, and keeps what it receives. Where a test could not go
// on, it aborts with the reason.
#pragma once

#include <poll.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flit/transport/transport.h"

namespace flit::testing {

// Bytes that differ with `id` and with their position.
std::string Datagram(size_t size, size_t id);

// Calls `done` until it returns true. Returns false if that takes absurdly long.
[[nodiscard]] bool Eventually(const std::function<bool()>& done);

inline bool IsReadable(int fd) {
  pollfd descriptor = {fd, POLLIN};
  return poll(&descriptor, 1, 0) == 1;
}

class Peer {
 public:
  struct Received {
    std::string bytes;
    internal::Route from;
  };

  explicit Peer(std::unique_ptr<internal::Transport> transport);
  Peer(internal::TransportFactory& factory, std::string_view address);

  internal::Transport* operator->() { return transport_.get(); }
  void Close() { transport_.reset(); }

  // Polls both sides meanwhile, since resolving may need an answer from `other`.
  internal::Route RouteTo(Peer& other) { return RouteTo(other->LocalAddress(), other); }
  internal::Route RouteTo(std::string_view address, Peer& other);

  // Takes a buffer, and writes the first `head` bytes to it. The rest is the packet's tail.
  internal::TxPacket Prepare(const internal::Route& to, std::string_view bytes,
                             size_t head = std::string_view::npos);

  // One call of Transport::Send() for all of them.
  void SendBurst(const internal::Route& to, const std::vector<std::string>& datagrams);
  void Send(const internal::Route& to, const std::string& datagram) { SendBurst(to, {datagram}); }

  void Poll();
  size_t waiting() const { return received_.size(); }

  // Polls until there are datagrams to return.
  Received Next();
  std::vector<std::string> NextBytes(size_t count);

 private:
  std::unique_ptr<internal::Transport> transport_;
  std::deque<Received> received_;
};

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace flit::testing
