#include "flit/rpc/server/call_parts.h"

#include <optional>

#include "flit/rpc/server/kept_replies.h"

namespace flit::internal {
namespace {

using wire::FrameType;
using wire::LoanAnswer;

// Where the client's bytes go. Null if it has none to send for that part, or none yet.
Reassembly* InboundPart(const ServerCall& call, uint32_t part) {
  if (part == wire::kRequestPart) {
    const bool open =
        call.phase == ServerCall::Phase::kArriving && call.transfer->reassembly.started();
    return open ? &call.transfer->reassembly : nullptr;
  }
  Order* order = Orders::Find(call, part);
  return order != nullptr && !order->is_push() ? &order->pulled : nullptr;
}

const Message* OutboundPart(const ServerCall& call, uint32_t part) {
  if (part == wire::kReplyPart)
    return call.phase == ServerCall::Phase::kAnswered ? &call.reply : nullptr;
  const Order* order = Orders::Find(call, part);
  return order != nullptr && order->is_push() ? &order->pushed : nullptr;
}

std::optional<Lendable> LendableOf(const ServerCall& call, uint32_t part) {
  if (const Reassembly* inbound = InboundPart(call, part)) {
    if (inbound->missing() == 0) return std::nullopt;
    return Lendable{BufferAccess::Alias(inbound->buffer()), 0, /*writable=*/true};
  }
  const Message* outbound = OutboundPart(call, part);
  if (outbound == nullptr) return std::nullopt;
  return Lendable{outbound->body(), static_cast<uint32_t>(outbound->prefix().size())};
}

}  // namespace

void CallParts::OnFrame(const wire::Frame& frame, ServerLink& link, Instant now) {
  // Every such frame starts with these fields.
  const auto named = frame.fields<wire::OrderPiece>();
  const CallSlots::Slot* slot = slots_.Find(named.call);
  ServerCall* call = slot == nullptr ? nullptr : slot->call;
  const bool asks = frame.type == FrameType::kBorrow || frame.type == FrameType::kOrderPull;
  if (asks && slot != nullptr && call == nullptr)
    answers_.SendVerdict(named.call, slot->verdict, slot->method);
  if (asks && call != nullptr && named.part >= wire::kFirstOrderPart &&
      Orders::Find(*call, named.part) == nullptr) {
    return orders_.SendWithdrawal(named.call, named.part);
  }
  if (frame.type == FrameType::kBorrow) return OnBorrow(call, frame, link, now);
  if (call == nullptr) return;
  const bool valid = frame.type == FrameType::kOrderPiece  ? OnOrderPiece(*call, frame)
                     : frame.type == FrameType::kOrderPull ? OnOrderPull(*call, frame, link)
                                                           : OnMoved(*call, frame, now);
  if (!valid) ++server_.stats.drops.malformed;
}

bool CallParts::OnOrderPiece(ServerCall& call, const wire::Frame& frame) {
  const auto piece = frame.fields<wire::OrderPiece>();
  Order* order = Orders::Find(call, piece.part);
  if (order == nullptr) return true;
  const uint32_t missing_before = order->pulled.missing();
  if (order->is_push() || !order->pulled.Add(piece.offset, frame.payload<wire::OrderPiece>())) {
    return false;
  }
  server_.stats.rx_bytes_copied += missing_before - order->pulled.missing();
  progressed_ |= order->pulled.missing() != missing_before;
  FinishIfWhole(call, piece.part);
  return true;
}

bool CallParts::OnOrderPull(ServerCall& call, const wire::Frame& frame, ServerLink& link) {
  const auto range = frame.fields<wire::PartRange>();
  const Order* order = Orders::Find(call, range.part);
  if (order == nullptr || !order->is_push() ||
      uint64_t{range.offset} + range.length > order->length) {
    return false;
  }
  progressed_ = true;
  Orders::SendPieces(*order, range, link);
  return true;
}

bool CallParts::OnMoved(ServerCall& call, const wire::Frame& frame, Instant now) {
  const auto moved = frame.fields<wire::PartRange>();
  if (Reassembly* inbound = InboundPart(call, moved.part)) {
    const uint32_t missing_before = inbound->missing();
    if (!inbound->AddPlaced(moved.offset, moved.length)) return false;
    server_.stats.rdma.bytes_written += missing_before - inbound->missing();
    progressed_ |= inbound->missing() != missing_before;
    if (inbound->missing() != 0) lender_.Repace(call.ref, moved.part);
    FinishIfWhole(call, moved.part);
  } else if (OutboundPart(call, moved.part) != nullptr) {
    progressed_ = true;
    if (moved.part == wire::kReplyPart) {
      KeptReplies::MarkWanted(server_, call, now);
    } else if ((frame.flags & wire::kFinished) != 0) {
      lender_.Forget(call.ref, moved.part, Lender::Ending::kAgreed);
      orders_.Finish(*Orders::Find(call, moved.part));
    }
  }
  return true;
}

void CallParts::OnBorrow(ServerCall* call, const wire::Frame& frame, ServerLink& link,
                         Instant now) {
  const auto borrow = frame.fields<wire::Borrow>();
  const auto addresses = QueueAddresses::Parse(borrow, frame.payload<wire::Borrow>());
  if (!addresses || addresses->sender.empty()) {
    ++server_.stats.drops.malformed;
    return;
  }
  std::optional<Lendable> lendable =
      call == nullptr ? std::nullopt : LendableOf(*call, borrow.part);
  if (!lendable) return Lender::Decline(borrow, addresses->sender, LoanAnswer::kNotNow, link);
  const bool too_small = borrow.part < wire::kFirstOrderPart &&
                         lendable->begin + lendable->bytes.size() <= answers_.rendezvous_bytes();
  if (answers_.rendezvous_bytes() == AnswerWriter::kNoRdma || !link.rail().has_rdma || too_small ||
      lendable->bytes.empty()) {
    return Lender::Decline(borrow, addresses->sender, LoanAnswer::kRefused, link);
  }
  if (Reassembly* inbound = InboundPart(*call, borrow.part)) {
    inbound->OpenToRdma(server_.options.rdma.clear_lent_buffers);
  }
  call->has_lent = progressed_ = true;
  lender_.Lend(borrow, *addresses, *std::move(lendable), link, now);
}

void CallParts::OnLoanEnded(wire::CallRef ref, uint32_t part) {
  const CallSlots::Slot* slot = slots_.Find(ref);
  if (slot != nullptr && slot->call != nullptr) FinishIfWhole(*slot->call, part);
}

// The application gets a buffer only once the client can no longer write to it.
void CallParts::FinishIfWhole(ServerCall& call, uint32_t part) {
  const Reassembly* inbound = InboundPart(call, part);
  if (inbound == nullptr || inbound->missing() != 0) return;
  if (call.has_lent && !lender_.Recall(call.ref, part)) return;
  part == wire::kRequestPart ? owner_.OnRequestWhole(call)
                             : orders_.Finish(*Orders::Find(call, part));
}

void CallParts::Drop(ServerCall& call, Lender::Ending ending) {
  if (call.has_lent) lender_.Forget(call.ref, Lender::kAllParts, ending);
  if (call.has_manifest && call.bulks != nullptr) orders_.FailAll(*call.bulks, CallerHasGone());
}

}  // namespace flit::internal
