#include "flit/rpc/server/orders.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

using wire::FrameType;

absl::Status Check(const Order& order, const CallBulks& bulks) {
  if (order.bulk >= bulks.entries.size()) return NoSuchHandle();
  const manifest::Entry& entry = bulks.entries[order.bulk];
  if (!Permits(entry.access, order.access)) {
    return absl::PermissionDeniedError(absl::StrCat("bulk handle ", order.bulk, " is only for ",
                                                    order.is_push() ? "reading" : "writing"));
  }
  if (order.offset > entry.size || order.length > entry.size - order.offset) {
    return absl::OutOfRangeError(absl::StrCat(order.length, " bytes at offset ", order.offset,
                                              " go past the ", entry.size, " bytes of bulk handle ",
                                              order.bulk));
  }
  if (order.length > kMaxMessageBytes) {
    return absl::InvalidArgumentError("one pull or push moves at most 1 GiB");
  }
  if (bulks.call->cancelled.load(std::memory_order_relaxed)) return CallerHasGone();
  if (bulks.floor + bulks.orders.size() >= INT32_MAX) {
    return absl::ResourceExhaustedError("the call has made too many transfers");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CallerHasGone() {
  return absl::CancelledError(
      "the bulk handle's call was cancelled, timed out or lost its session");
}

bool Orders::Start(std::unique_ptr<Order> order) {
  CallBulks& bulks = *order->bulks;
  order->status = Check(*order, bulks);
  const bool has_bytes = order->status.ok() && order->length != 0;
  if (has_bytes && !bulks.entries[order->bulk].contents) {
    if (!bulks.linked()) ordering_.PushBack(bulks);
    order->part = bulks.floor + bulks.orders.size();
    bulks.orders.push_back(std::move(order));
    if (bulks.orders.size() <= wire::kOrderWindow) Send(*bulks.orders.back());
    return true;
  }
  if (has_bytes) {
    order->pulled.Add(0,
                      bulks.entries[order->bulk].contents->subspan(order->offset, order->length));
    server_.stats.rx_bytes_copied += order->length;
  }
  server_.finished_orders.push_back(std::move(order));
  return false;
}

Order* Orders::Find(const ServerCall& call, uint32_t part) {
  if (!call.has_manifest || call.bulks == nullptr) return nullptr;
  const auto& orders = call.bulks->orders;
  const uint32_t index = part - call.bulks->floor;
  return index < std::min<size_t>(orders.size(), wire::kOrderWindow) ? orders[index].get()
                                                                     : nullptr;
}

void Orders::Send(const Order& order) {
  ServerLink& link = answers_.lead();
  TxPacket* packet = link.Room(wire::kFrameOverhead<wire::Order>);
  if (packet == nullptr) return;
  link.writer().AddFrame(*packet, FrameType::kOrder,
                         wire::Order{.call = order.bulks->call->ref,
                                     .offset = order.offset,
                                     .part = order.part,
                                     .length = static_cast<uint32_t>(order.length),
                                     .bulk = static_cast<uint32_t>(order.bulk),
                                     .floor = order.bulks->floor},
                         order.is_push() ? wire::kPush : 0);
}

void Orders::Resend(const CallBulks& bulks) {
  for (size_t i = 0; i < std::min<size_t>(bulks.orders.size(), wire::kOrderWindow); ++i) {
    if (bulks.orders[i] != nullptr) Send(*bulks.orders[i]);
  }
}

void Orders::SendWithdrawal(wire::CallRef call, uint32_t part) {
  ServerLink& link = answers_.lead();
  if (TxPacket* packet = link.Room(wire::kFrameOverhead<wire::Order>)) {
    link.writer().AddFrame(*packet, FrameType::kOrder, wire::Order{.call = call, .part = part},
                           wire::kWithdrawn);
  }
}

void Orders::SendPieces(const Order& order, const wire::PartRange& range, ServerLink& link) {
  constexpr uint32_t kOverhead = wire::kFrameOverhead<wire::OrderPiece>;
  const uint32_t most = link.max_packet() - sizeof(wire::ServerHeader) - kOverhead;
  const uint32_t end = range.offset + range.length;
  for (uint32_t offset = range.offset; offset < end; offset += most) {
    const uint32_t length = std::min(most, end - offset);
    TxPacket* packet = link.Room(kOverhead + length);
    if (packet == nullptr) return;
    link.writer().AddPayloadFrame(*packet, FrameType::kOrderPiece,
                                  wire::OrderPiece{range.call, range.part, offset}, order.pushed,
                                  offset, length);
  }
}

void Orders::Finish(Order& order) {
  CallBulks& bulks = *order.bulks;
  auto& orders = bulks.orders;
  server_.finished_orders.push_back(std::move(orders[order.part - bulks.floor]));
  while (!orders.empty() && orders.front() == nullptr) {
    orders.pop_front();
    ++bulks.floor;
    if (orders.size() >= wire::kOrderWindow) Send(*orders[wire::kOrderWindow - 1]);
  }
  if (orders.empty()) bulks.Unlink();
}

void Orders::FailAll(CallBulks& bulks, const absl::Status& status) {
  bulks.floor += bulks.orders.size();
  for (std::unique_ptr<Order>& order : bulks.orders) {
    if (order == nullptr) continue;
    lender_.Forget(bulks.call->ref, order->part, Lender::Ending::kForced);
    order->status = status;
    server_.finished_orders.push_back(std::move(order));
  }
  bulks.orders.clear();
  bulks.Unlink();
}

void Orders::FailAll(const absl::Status& status) {
  while (CallBulks* bulks = ordering_.front()) FailAll(*bulks, status);
}

}  // namespace flit::internal
