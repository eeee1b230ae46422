// A part of a call that the client moves in pieces: its request, its reply, or a bulk order.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/base/intrusive_list.h"
#include "flit/base/range_set.h"
#include "flit/rpc/transfer/bulk_layout.h"
#include "flit/rpc/transfer/reassembly.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

struct Rendezvous;

// What a transfer needs of its call.
struct CallMessages {
  explicit CallMessages(Message&& message) : request(std::move(message)) {}

  Message request;
  MsgBuf reply;       // Until the reply comes, this is the application's buffer for it, if any.
  wire::CallRef ref;  // Zero until the call has a slot.
};

// It is in its session's list while it has datagrams to send or pull.
struct Transfer : ListNode {
  Transfer(CallMessages& of, uint32_t part_number, uint32_t bytes, bool sends)
      : call(of), part(part_number), total(bytes), outbound(sends) {
    received.Start(total);
  }

  CallMessages& call;
  const uint32_t part;
  const uint32_t total;
  const bool outbound;
  RangeSet todo;  // Bytes still to send or ask for by datagram, lost ones included.
  Rendezvous* rendezvous = nullptr;  // Set while RDMA has some of it to move.

  // Outbound.
  uint32_t high_water = 0;  // Everything below has been sent at least once.
  bool permitted = true;    // The server has memory for more than wire::kEagerBytes.

  // Inbound.
  Coverage received;
  // Pulls in a row that the server acknowledged but sent nothing for, and when the first was.
  uint32_t empty_pulls = 0;
  Instant empty_since;

  // Only for a bulk order.
  const BulkLayout* bulk = nullptr;  // Null once it has been withdrawn.
  uint64_t bulk_offset = 0;
};

}  // namespace flit::internal
