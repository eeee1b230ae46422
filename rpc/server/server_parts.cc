// The part of ServerCalls that is about bulk handles and RDMA: it takes their frames to the right
// part of the right call, and leaves the rest to Orders and Lender.
#include "flit/rpc/server/server_calls.h"
#include "flit/rpc/wire/packet.h"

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

Orders& ServerCalls::orders() {
  if (orders_ == nullptr) orders_ = std::make_unique<Orders>(server_, *this);
  return *orders_;
}

bool ServerCalls::OpenManifest(ServerCall& call) {
  const size_t size = call.body.size();
  std::optional<std::vector<manifest::Entry>> entries = manifest::Read(call.body);
  if (!entries) {
    Conclude(call.ref, Verdict::kBadManifest);
    return false;
  }
  call.storage = call.storage.Slice(size - call.body.size());
  call.bulks = std::make_shared<CallBulks>(call, *std::move(entries));
  return true;
}

void ServerCalls::AnswerWithBulk(ServerCall& call, Instant now) {
  CallBulks& bulks = *call.bulks;
  bulks.answer_waits = true;
  if (bulks.unreported != 0) return;
  if (!bulks.unheeded_failure.ok() && call.failure.ok()) {
    call.failure = bulks.unheeded_failure;
    call.reply = {};
  }
  bulks.call = nullptr;
  call.bulks.reset();
  Answer(call, now);
}

void ServerCalls::OnOrderStarted() {
  progressed_ = true;
  session_.WatchTransfers();
}

void ServerCalls::OnPartFrame(const wire::Frame& frame, const Arrival& arrival) {
  // Every such frame starts with these fields.
  const auto named = frame.fields<wire::OrderPiece>();
  const Slot* slot = Current(named.call);
  ServerCall* call = slot == nullptr ? nullptr : slot->call;
  const bool asks = frame.type == FrameType::kBorrow || frame.type == FrameType::kOrderPull;
  if (asks && slot != nullptr && call == nullptr) SendVerdict(named.call, *slot);
  if (asks && call != nullptr && named.part >= wire::kFirstOrderPart &&
      Orders::Find(*call, named.part) == nullptr) {
    return orders().SendWithdrawal(named.call, named.part);
  }
  if (frame.type == FrameType::kBorrow) return OnBorrow(call, frame, arrival);
  if (call == nullptr) return;
  const bool valid = frame.type == FrameType::kOrderPiece  ? OnOrderPiece(*call, frame)
                     : frame.type == FrameType::kOrderPull ? OnOrderPull(*call, frame, arrival.link)
                                                           : OnMoved(*call, frame, arrival.now);
  if (!valid) ++stats_.drops.malformed;
}

bool ServerCalls::OnOrderPiece(ServerCall& call, const wire::Frame& frame) {
  const auto piece = frame.fields<wire::OrderPiece>();
  Order* order = Orders::Find(call, piece.part);
  if (order == nullptr) return true;
  const uint32_t missing_before = order->pulled.missing();
  if (order->is_push() || !order->pulled.Add(piece.offset, frame.payload<wire::OrderPiece>())) {
    return false;
  }
  stats_.rx_bytes_copied += missing_before - order->pulled.missing();
  progressed_ |= order->pulled.missing() != missing_before;
  FinishIfWhole(call, piece.part);
  return true;
}

bool ServerCalls::OnOrderPull(ServerCall& call, const wire::Frame& frame, ServerLink& link) {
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

bool ServerCalls::OnMoved(ServerCall& call, const wire::Frame& frame, Instant now) {
  const auto moved = frame.fields<wire::PartRange>();
  if (Reassembly* inbound = InboundPart(call, moved.part)) {
    const uint32_t missing_before = inbound->missing();
    if (!inbound->AddPlaced(moved.offset, moved.length)) return false;
    stats_.rdma.bytes_written += missing_before - inbound->missing();
    progressed_ |= inbound->missing() != missing_before;
    if (inbound->missing() != 0) lender_->Repace(call.ref, moved.part);
    FinishIfWhole(call, moved.part);
  } else if (OutboundPart(call, moved.part) != nullptr) {
    progressed_ = true;
    if (moved.part == wire::kReplyPart) {
      MarkPulled(call, now);
    } else if ((frame.flags & wire::kFinished) != 0) {
      ForgetLoans(call, moved.part, Lender::Ending::kAgreed);
      orders_->Finish(*Orders::Find(call, moved.part));
    }
  }
  return true;
}

void ServerCalls::OnBorrow(ServerCall* call, const wire::Frame& frame, const Arrival& arrival) {
  const auto borrow = frame.fields<wire::Borrow>();
  const auto addresses = QueueAddresses::Parse(borrow, frame.payload<wire::Borrow>());
  if (!addresses || addresses->sender.empty()) {
    ++stats_.drops.malformed;
    return;
  }
  std::optional<Lendable> lendable =
      call == nullptr ? std::nullopt : LendableOf(*call, borrow.part);
  if (!lendable)
    return Lender::Decline(borrow, addresses->sender, LoanAnswer::kNotNow, arrival.link);
  const bool too_small = borrow.part < wire::kFirstOrderPart &&
                         lendable->begin + lendable->bytes.size() <= rendezvous_bytes_;
  if (!uses_rdma_ || !arrival.link.rail().has_rdma || too_small || lendable->bytes.empty()) {
    return Lender::Decline(borrow, addresses->sender, LoanAnswer::kRefused, arrival.link);
  }
  if (Reassembly* inbound = InboundPart(*call, borrow.part)) {
    inbound->OpenToRdma(server_.endpoint.options.rdma.clear_lent_buffers);
  }
  if (lender_ == nullptr) lender_ = std::make_unique<Lender>(server_.endpoint, *this);
  call->has_lent = progressed_ = true;
  lender_->Lend(borrow, *addresses, *std::move(lendable), arrival.link, arrival.now);
}

void ServerCalls::OnLoansEnded(wire::CallRef ref, uint32_t part) {
  const Slot* slot = Current(ref);
  if (slot != nullptr && slot->call != nullptr) FinishIfWhole(*slot->call, part);
}

// The application gets a buffer only once the client can no longer write to it.
void ServerCalls::FinishIfWhole(ServerCall& call, uint32_t part) {
  const Reassembly* inbound = InboundPart(call, part);
  if (inbound == nullptr || inbound->missing() != 0) return;
  if (call.has_lent && !lender_->Recall(call.ref, part)) return;
  part == wire::kRequestPart ? RunReassembled(call) : orders_->Finish(*Orders::Find(call, part));
}

void ServerCalls::ForgetLoans(const ServerCall& call, uint32_t part, Lender::Ending ending) {
  if (call.has_lent) lender_->Forget(call.ref, part, ending);
}

void ServerCalls::DropParts(ServerCall& call, Lender::Ending ending) {
  ForgetLoans(call, Lender::kAllParts, ending);
  if (call.has_manifest && call.bulks != nullptr) orders().FailAll(*call.bulks, CallerHasGone());
}

}  // namespace flit::internal
