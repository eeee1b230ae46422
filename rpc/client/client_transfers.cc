#include "flit/rpc/client/client_transfers.h"

#include <algorithm>

#include "flit/transport/full_run.h"

namespace flit::internal {
namespace {

using Cargo = SentPacket::Cargo;
using Lane = Throttle::Lane;
using wire::FrameType;

constexpr uint32_t kTurnBytes = 64 * 1024;
// A window is pulled in several parts, so that one is arriving while another is asked for.
constexpr uint32_t kPullsPerWindow = 4;
constexpr uint32_t kMostPiecesPerPull = 64;
constexpr uint32_t kFewestPullsToStall = 64;
// An order this small finishes by datagram before an RDMA loan could be arranged.
constexpr uint32_t kLargestOrderForDatagrams = 4096;

// Round robin: the first transfer leaves when it has no more to move, or goes last after its turn.
void Rotate(IntrusiveList<Transfer>& transfers, bool has_more, uint32_t& turn_used) {
  if (has_more && turn_used < kTurnBytes) return;
  turn_used = 0;
  Transfer* transfer = transfers.PopFront();
  if (has_more) transfers.PushBack(*transfer);
}

uint32_t SendableEnd(const Transfer& transfer) {
  return transfer.permitted ? UINT32_MAX : wire::kEagerBytes;
}

bool HasSendable(const Transfer& transfer) {
  return !transfer.todo.empty() && transfer.todo.front().begin < SendableEnd(transfer);
}

bool IsExposed(const Exposure& exposure, const wire::Order& order, BulkAccess access) {
  if (order.bulk >= exposure.bulks.size()) return false;
  const BulkLayout& bulk = exposure.bulks[order.bulk];
  return Permits(bulk.access(), access) && order.offset <= bulk.size() && order.length != 0 &&
         order.length <= std::min<uint64_t>(bulk.size() - order.offset, kMaxMessageBytes);
}

}  // namespace

void ClientTransfers::StartUpload(ClientCall& call, const ClientLink& link) {
  const auto total = static_cast<uint32_t>(call.request.size());
  call.upload = client_.uploads.New(call, wire::kRequestPart, total, /*sends=*/true);
  call.upload->permitted = false;
  const bool by_rdma = link.agreed_on_rdma() && total > client_.options.rdma.rendezvous_bytes;
  if (by_rdma) Tell(*call.upload, {}, kOnLead);
  Begin(*call.upload, by_rdma);
}

void ClientTransfers::OnPermit(ClientCall& call, bool resend_eager) {
  Transfer* upload = call.upload;
  if (upload == nullptr || std::exchange(upload->permitted, true)) return;
  if (upload->rendezvous != nullptr) return borrower_->OnPermit(*upload->rendezvous);
  Queue(*upload, {0, resend_eager ? upload->high_water : 0});
}

bool ClientTransfers::StartDownload(ClientCall& call) {
  Download& download = *call.download;
  if (!PrepareReply(call, download.transfer.total, client_.pool)) return false;
  download.started = true;
  Begin(download.transfer, download.by_rdma);
  return true;
}

bool ClientTransfers::OnOrder(ClientCall& call, const wire::Frame& frame, const ClientLink& link) {
  const auto order = frame.fields<wire::Order>();
  if (call.exposure() == nullptr) return false;
  if (call.download != nullptr) return true;
  Exposure& exposure = *call.exposure();
  auto& orders = exposure.orders;
  if ((frame.flags & wire::kWithdrawn) != 0) {
    if (Transfer* transfer = order.part < wire::kFirstOrderPart ? nullptr : Find(call, order.part))
      Stop(*transfer);
    return true;
  }
  exposure.floor = std::max(exposure.floor, order.floor);
  for (; !orders.empty() && orders.begin()->first < exposure.floor; orders.erase(orders.begin())) {
    Stop(orders.begin()->second);
  }
  if (order.part < exposure.floor || orders.contains(order.part)) return true;

  const bool push = (frame.flags & wire::kPush) != 0;
  if (order.part - exposure.floor >= wire::kOrderWindow ||
      !IsExposed(exposure, order, push ? BulkAccess::kWrite : BulkAccess::kRead)) {
    return false;
  }
  Transfer& transfer =
      orders.try_emplace(order.part, call, order.part, order.length, /*sends=*/!push).first->second;
  transfer.bulk = &exposure.bulks[order.bulk];
  transfer.bulk_offset = order.offset;
  Begin(transfer, link.agreed_on_rdma() && order.length > kLargestOrderForDatagrams);
  return true;
}

void ClientTransfers::Begin(Transfer& transfer, bool by_rdma) {
  if (!by_rdma) return Queue(transfer, {0, transfer.total});
  if (borrower_ == nullptr) borrower_ = std::make_unique<Borrower>(client_.rdma, *this);
  borrower_->Start(transfer);
}

void ClientTransfers::Queue(Transfer& transfer, Range range) {
  transfer.todo.Add(range);
  Enlist(transfer);
}

void ClientTransfers::Enlist(Transfer& transfer) {
  if (transfer.linked() || !HasSendable(transfer)) return;
  (transfer.outbound ? uploads_ : downloads_).PushBack(transfer);
}

void ClientTransfers::Tell(Transfer& transfer, Range range, uint32_t rail) {
  other_work_ = true;
  if (!notices_.empty() && notices_.back().transfer == &transfer && notices_.back().rail == rail) {
    Range& last = notices_.back().range;
    if (!last.empty() && !range.empty() && last.end == range.begin) {
      last.end = range.end;
      return;
    }
  }
  notices_.push_back({&transfer, range, rail});
}

void ClientTransfers::WakeBorrower() {
  other_work_ = true;
  client_.MarkReady(session_);
}

void ClientTransfers::SendOtherWork(ClientLink& link, uint32_t usable_rails, Instant now) {
  if (!link.is_spare()) other_work_ = false;
  const bool sent_all = SendNotices(link, usable_rails, now) &&
                        (borrower_ == nullptr || borrower_->Advance(link, usable_rails, now));
  other_work_ |= !sent_all;
}

bool ClientTransfers::SendNotices(ClientLink& link, uint32_t usable_rails, Instant now) {
  bool has_room = true;
  std::erase_if(notices_, [&](const Notice& notice) {
    const bool has_own_rail = (usable_rails >> notice.rail & 1) != 0;
    const bool goes_here = has_own_rail ? notice.rail == link.session_rail() : !link.is_spare();
    return goes_here && has_room && (has_room = SendNotice(notice, link, now));
  });
  return has_room;
}

bool ClientTransfers::SendNotice(const Notice& notice, ClientLink& link, Instant now) {
  const Transfer& transfer = *notice.transfer;
  const Range range = notice.range;
  TxPacket* packet = link.Room(wire::kFrameOverhead<wire::CallPiece>);
  if (packet == nullptr) return false;
  if (range.empty()) {
    WritePiece(*packet, transfer, range, link, now);
  } else {
    const bool finished = !transfer.outbound && transfer.received.missing() == 0;
    link.writer().AddFrame(
        *packet, FrameType::kMoved,
        wire::PartRange{transfer.call.ref, transfer.part, range.begin, range.size()},
        finished ? wire::kFinished : 0);
  }
  link.RecordCargo(Cargo::kNotice, transfer.call.ref, transfer.part, range);
  return true;
}

void ClientTransfers::SendPieces(ClientLink& link, Instant now) {
  constexpr uint32_t kOverhead = wire::kFrameOverhead<wire::CallPiece>;
  link.WantLargerPackets();
  link.SendPathProbeIfDue();
  Throttle& throttle = link.throttle();
  const uint32_t window = link.credits().piece_window();
  const uint32_t most = std::min<uint32_t>(
      link.max_packet() - sizeof(wire::ClientHeader) - kOverhead, throttle.Quantum(window));
  while (Transfer* transfer = uploads_.front()) {
    const Range next = transfer->todo.front();
    const uint32_t length = std::min({most, next.size(), SendableEnd(*transfer) - next.begin});
    if (!link.credits().AllowsPiece(length) || !throttle.Allows(Lane::kPieces)) return;
    TxPacket* packet = link.Room(kOverhead + length);
    if (packet == nullptr) return;

    const Range range = transfer->todo.TakeFront(length);
    WritePiece(*packet, *transfer, range, link, now);
    link.RecordCargo(Cargo::kPiece, transfer->call.ref, transfer->part, range);
    throttle.ChargeLarge(Lane::kPieces, length, window, link.rtt().smoothed());
    if (range.begin < transfer->high_water) client_.CountRetransmit(stats_);
    OnSent(*transfer, range);
    Rotate(uploads_, HasSendable(*transfer), upload_turn_ += length);
  }
}

[[gnu::always_inline]] inline void ClientTransfers::WritePiece(TxPacket& packet,
                                                               const Transfer& transfer,
                                                               Range range, ClientLink& link,
                                                               Instant now) {
  const ClientCall& call = CallOf(transfer);
  PacketWriter& writer = link.writer();
  if (transfer.bulk == nullptr) {
    return writer.AddPayloadFrame(packet, FrameType::kCallPiece,
                                  wire::CallPiece{HeadOf(call, now), transfer.total, range.begin},
                                  call.request, range.begin, range.size(), FlagsOf(call));
  }
  const wire::OrderPiece piece{call.ref, transfer.part, range.begin};
  const uint64_t offset = transfer.bulk_offset + range.begin;
  const std::span<const std::byte> bytes = transfer.bulk->At(offset);
  if (bytes.size() >= range.size() && writer.CanGatherUnheld(range.size())) {
    writer.AddUnheldFrame(packet, FrameType::kOrderPiece, piece, bytes.first(range.size()));
  } else {
    transfer.bulk->CopyOut(
        offset, writer.AddBlankFrame(packet, FrameType::kOrderPiece, piece, range.size()));
  }
}

void ClientTransfers::OnSent(Transfer& transfer, Range range) {
  if (range.end <= transfer.high_water) return;
  if (transfer.bulk != nullptr) client_.stats.bulk_bytes += range.end - transfer.high_water;
  transfer.high_water = range.end;
  CallOf(transfer).wholly_sent |= range.end == transfer.total;
}

void ClientTransfers::SendPulls(ClientLink& link) {
  static_assert(sizeof(wire::ReplyPiece) == sizeof(wire::OrderPiece));
  link.WantLargerPackets();
  const uint32_t window = link.PullWindow();
  Throttle& throttle = link.throttle();
  const uint32_t quantum = throttle.Quantum(window);
  const uint32_t piece = std::min<uint32_t>(
      link.max_packet() - sizeof(wire::ServerHeader) - wire::kFrameOverhead<wire::ReplyPiece>,
      quantum);
  // Pull whole pieces, since a run of equal packets is cheaper to send and to receive.
  const uint32_t most_pieces =
      link.avoids_offload() ? std::min(kLargestFullRun / link.max_packet(), kMostPiecesPerPull)
                            : kMostPiecesPerPull;
  const uint32_t most =
      piece * std::clamp(std::min(window / kPullsPerWindow, quantum) / piece, 1U, most_pieces);
  while (Transfer* transfer = downloads_.front()) {
    const uint32_t length = std::min(most, transfer->todo.front().size());
    if (!link.credits().AllowsPull(length, window) || !throttle.Allows(Lane::kPulls)) return;
    TxPacket* packet = link.Room(wire::kFrameOverhead<wire::PartRange>);
    if (packet == nullptr) return;

    const Range range = transfer->todo.TakeFront(length);
    const wire::CallRef call = transfer->call.ref;
    if (transfer->bulk == nullptr) {
      link.writer().AddFrame(*packet, FrameType::kPull, wire::Pull{call, range.begin, length});
    } else {
      link.writer().AddFrame(*packet, FrameType::kOrderPull,
                             wire::PartRange{call, transfer->part, range.begin, length});
    }
    link.RecordCargo(Cargo::kPull, call, transfer->part, range);
    throttle.ChargeLarge(Lane::kPulls, length, window, link.rtt().smoothed());
    Rotate(downloads_, !transfer->todo.empty(), download_turn_ += length);
  }
}

ClientTransfers::Progress ClientTransfers::OnReplyPiece(ClientCall& call, const wire::Frame& frame,
                                                        const ClientLink& link) {
  const auto piece = frame.fields<wire::ReplyPiece>();
  const std::span<const std::byte> bytes = frame.payload<wire::ReplyPiece>();
  const bool first = call.download == nullptr;
  if (first) {
    Stop(call);
    // A reply with a context may be a refusal, after which a router sends the request elsewhere.
    const bool may_be_retried =
        call.is_routed && (call.routing.is_idempotent || (frame.flags & wire::kHasContext) != 0);
    if (!may_be_retried) call.request = {};
    call.wholly_sent = true;
    const bool by_rdma = (frame.flags & wire::kByRdma) != 0 && link.agreed_on_rdma() &&
                         piece.total > client_.options.rdma.rendezvous_bytes;
    call.download = client_.downloads.New(call, piece.total, by_rdma);
    call.download->is_short = piece.total < link.max_packet();
    short_downloads_ += call.download->is_short ? 1 : 0;
    const bool has_room = call.reply.capacity() >= piece.total ||
                          client_.memory.Reserve(*call.download, account_, piece.total);
    if (has_room && !StartDownload(call)) return Progress::kNoMemory;
  }
  // A piece that there is no room for yet is asked for again later.
  if (!call.download->started) return Progress::kIncomplete;
  Transfer& transfer = call.download->transfer;
  if (piece.total != transfer.total || !Receive(transfer, piece.offset, bytes)) {
    ++client_.stats.drops.malformed;
    return Progress::kIncomplete;
  }
  if (transfer.received.missing() == 0) return Progress::kComplete;
  if (first && piece.offset == 0 && !transfer.todo.empty()) transfer.todo.TakeFront(bytes.size());
  return Progress::kIncomplete;
}

void ClientTransfers::OnOrderPiece(ClientCall& call, const wire::Frame& frame) {
  const auto piece = frame.fields<wire::OrderPiece>();
  Transfer* transfer = piece.part < wire::kFirstOrderPart ? nullptr : Find(call, piece.part);
  if (transfer == nullptr) return;
  if (transfer->outbound || !Receive(*transfer, piece.offset, frame.payload<wire::OrderPiece>())) {
    ++client_.stats.drops.malformed;
  }
}

bool ClientTransfers::Receive(Transfer& transfer, uint32_t offset,
                              std::span<const std::byte> bytes) {
  if (!transfer.received.Admits(offset, bytes.size())) return false;
  const uint32_t fresh =
      OnReceived(transfer, {offset, static_cast<uint32_t>(offset + bytes.size())});
  // A late copy must not undo a later order for the same bytes.
  if (fresh == 0) return true;
  client_.stats.rx_bytes_copied += fresh;
  if (transfer.bulk == nullptr) {
    CopyBytes(bytes, transfer.call.reply.data() + offset);
  } else {
    transfer.bulk->CopyIn(transfer.bulk_offset + offset, bytes);
  }
  return true;
}

uint32_t ClientTransfers::OnReceived(Transfer& transfer, Range range) {
  const uint32_t fresh = transfer.received.Add(range.begin, range.size());
  if (fresh == 0) return 0;
  transfer.empty_pulls = 0;
  if (transfer.bulk == nullptr) return fresh;
  client_.stats.bulk_bytes += fresh;
  if (transfer.received.missing() == 0) Tell(transfer, {0, transfer.total}, kOnLead);
  return fresh;
}

void ClientTransfers::OnLoan(ClientCall& call, const wire::Frame& frame, ClientLink& link,
                             Instant now) {
  const Transfer* transfer = Find(call, frame.fields<wire::Loan>().borrow.part);
  if (transfer == nullptr || transfer->rendezvous == nullptr) return;
  borrower_->OnLoan(*transfer->rendezvous, frame, link, now);
}

void ClientTransfers::OnGap(const ClientLink& link) {
  if (borrower_ != nullptr) borrower_->AskAgain(link.session_rail());
}

void ClientTransfers::OnLinkDown(const ClientLink& link) {
  other_work_ |= !notices_.empty();
  if (borrower_ != nullptr) borrower_->LeaveRail(link.session_rail());
}

Transfer* ClientTransfers::Find(ClientCall& call, uint32_t part) {
  if (part == wire::kRequestPart) return call.upload;
  if (part == wire::kReplyPart)
    return call.download == nullptr ? nullptr : &call.download->transfer;
  if (call.exposure() == nullptr) return nullptr;
  const auto found = call.exposure()->orders.find(part);
  if (found == call.exposure()->orders.end() || found->second.bulk == nullptr) return nullptr;
  return &found->second;
}

uint32_t ClientTransfers::OnResolved(Transfer& transfer, uint32_t rail, const SentPacket& packet,
                                     bool lost) {
  uint32_t gaps = 0;
  if (packet.cargo == Cargo::kPull) {
    // A pull is acknowledged after its last piece, so whatever has not come is lost.
    transfer.received.received().ForEachGap(packet.range, [&](Range gap) {
      Queue(transfer, gap);
      client_.CountRetransmit(stats_);
      ++gaps;
    });
  } else if (packet.cargo == Cargo::kPiece) {
    Queue(transfer, packet.range);
    ++gaps;
  } else if (packet.cargo == Cargo::kBorrow) {
    if (transfer.rendezvous != nullptr) borrower_->AskAgain(rail);
  } else {
    if (lost) Tell(transfer, packet.range, kOnLead);
    if (transfer.rendezvous != nullptr)
      borrower_->OnNoticeResolved(*transfer.rendezvous, rail, packet.range);
  }
  return gaps;
}

bool ClientTransfers::HasStalled(Transfer& transfer, Instant now) const {
  if (transfer.empty_pulls++ == 0) transfer.empty_since = now;
  // Counting pulls as well as time keeps a pause of this host from looking like the server's fault.
  return transfer.empty_pulls > kFewestPullsToStall &&
         now - transfer.empty_since >= client_.options.peer_timeout;
}

void ClientTransfers::Stop(ClientCall& call) {
  if (call.upload != nullptr) {
    Stop(*call.upload);
    client_.uploads.Delete(std::exchange(call.upload, nullptr));
  }
  if (call.download != nullptr) {
    short_downloads_ -= call.download->is_short ? 1 : 0;
    Stop(call.download->transfer);
    client_.memory.Release(*call.download);
    client_.downloads.Delete(std::exchange(call.download, nullptr));
  }
  if (call.exposure() != nullptr) {
    for (auto& [part, transfer] : call.exposure()->orders) Stop(transfer);
    call.exposure()->orders.clear();
    call.exposure()->floor = wire::kFirstOrderPart;
  }
}

void ClientTransfers::Stop(Transfer& transfer) {
  if (transfer.rendezvous != nullptr) borrower_->End(*transfer.rendezvous);
  transfer.Unlink();
  transfer.bulk = nullptr;
  std::erase_if(notices_, [&](const Notice& notice) { return notice.transfer == &transfer; });
}

}  // namespace flit::internal
