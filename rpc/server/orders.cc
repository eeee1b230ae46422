#include "flit/rpc/server/orders.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/server/server_calls.h"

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

absl::Status NoSuchHandle() {
  return absl::InvalidArgumentError("the call has no such bulk handle");
}

absl::Status CallerHasGone() {
  return absl::CancelledError(
      "the bulk handle's call was cancelled, timed out or lost its session");
}

void Orders::Start(std::unique_ptr<Order> order) {
  CallBulks& bulks = *order->bulks;
  if (bulks.call == nullptr || bulks.answer_waits) {
    return order->Fail(absl::FailedPreconditionError("the bulk handle's call has been answered"));
  }
  ++bulks.unreported;
  Orders& orders = bulks.call->owner->orders();
  order->status = Check(*order, bulks);
  if (order->status.ok() && order->length != 0) {
    const auto& contents = bulks.entries[order->bulk].contents;
    if (!contents) return orders.Add(std::move(order));
    order->pulled.Add(0, contents->subspan(order->offset, order->length));
    orders.server_.endpoint.stats.rx_bytes_copied += order->length;
  }
  orders.server_.finished_orders.push_back(std::move(order));
}

void Orders::Report(std::unique_ptr<Order> order, Instant now) {
  const std::shared_ptr<CallBulks> bulks = order->bulks;
  ServerCall& call = *bulks->call;
  Context& endpoint = call.owner->orders().server_.endpoint;
  if (order->status.ok()) {
    endpoint.stats.bulk_bytes += order->length;
  } else if (bulks->answer_given || !order->done) {
    bulks->unheeded_failure.Update(order->status);
  }
  if (order->done) {
    endpoint.barrier.Run("a bulk transfer's callback", [&] {
      order->status.ok() ? order->done(order->pulled.Take()) : order->done(order->status);
    });
  }
  order.reset();
  if (--bulks->unreported == 0 && bulks->answer_waits) call.owner->AnswerWithBulk(call, now);
}

void Orders::Add(std::unique_ptr<Order> order) {
  CallBulks& bulks = *order->bulks;
  if (!bulks.linked()) ordering_.PushBack(bulks);
  order->part = bulks.floor + bulks.orders.size();
  bulks.orders.push_back(std::move(order));
  if (bulks.orders.size() <= wire::kOrderWindow) Send(*bulks.orders.back());
  calls_.OnOrderStarted();
}

Order* Orders::Find(const ServerCall& call, uint32_t part) {
  if (!call.has_manifest || call.bulks == nullptr) return nullptr;
  const auto& orders = call.bulks->orders;
  const uint32_t index = part - call.bulks->floor;
  return index < std::min<size_t>(orders.size(), wire::kOrderWindow) ? orders[index].get()
                                                                     : nullptr;
}

void Orders::Send(const Order& order) {
  ServerLink& link = calls_.lead();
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

void Orders::Repeat(const CallBulks& bulks) {
  for (size_t i = 0; i < std::min<size_t>(bulks.orders.size(), wire::kOrderWindow); ++i) {
    if (bulks.orders[i] != nullptr) Send(*bulks.orders[i]);
  }
}

void Orders::SendWithdrawal(wire::CallRef call, uint32_t part) {
  ServerLink& link = calls_.lead();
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
    calls_.ForgetLoans(*bulks.call, order->part, Lender::Ending::kForced);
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
