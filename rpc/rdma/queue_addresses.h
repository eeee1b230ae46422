// The payload of a kBorrow or a kLoan: the two ends of an RDMA connection, as its sender knows
// them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "flit/rpc/rdma/rdma_connections.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

// Each frame names both ends, so connections need no handshake, and a stale frame is recognised.
struct QueueAddresses {
  static QueueAddresses Of(const RdmaConnection& connection) {
    return {connection.queue().address(), connection.peer_address()};
  }

  static std::optional<QueueAddresses> Parse(const wire::Borrow& head,
                                             std::span<const std::byte> payload) {
    const std::string_view text(reinterpret_cast<const char*>(payload.data()), payload.size());
    if (head.sender_bytes > std::min(text.size(), RdmaQueue::kLongestAddress) ||
        text.size() - head.sender_bytes > RdmaQueue::kLongestAddress) {
      return std::nullopt;
    }
    return QueueAddresses{text.substr(0, head.sender_bytes), text.substr(head.sender_bytes)};
  }

  wire::Borrow Head(wire::CallRef call, uint32_t part) const {
    return {call, part, static_cast<uint32_t>(sender.size())};
  }
  std::string Serialize() const { return std::string(sender).append(receiver); }

  std::string_view sender;    // Empty in a kLoan that lends nothing.
  std::string_view receiver;  // Empty in a kBorrow whose queue is not yet paired.
};

}  // namespace flit::internal
