#include "flit/rpc/rdma/borrower.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/rpc/rdma/queue_addresses.h"

namespace flit::internal {
namespace {

using Stage = Borrowing::Stage;
using wire::LoanAnswer;

// Each active transfer takes a memory window at the server, and this many keep any link full.
constexpr uint32_t kMostActive = 8;
// At this many strikes, the rail uses datagrams for a while. A connection closed on purpose is no
// fault of RDMA's, but counts as one strike, or a run of cancels could starve a transfer.
constexpr int kMostStrikes = 48;
constexpr int kStrikesForError = 8;
constexpr int kStrikesForStall = 24;
constexpr Duration kRest = std::chrono::seconds(5);
// Smaller segments are copied together, which is cheaper than a work request, or a registration,
// for each.
constexpr size_t kSmallSegment = 4096;
constexpr size_t kSmallUnregisteredSegment = 32 * 1024;
// The server cannot see RDMA reads, so the client reports progress lest they look like a stall.
constexpr int kReportsPerPeerTimeout = 16;
constexpr Duration kLongestBetweenReports = std::chrono::milliseconds(250);
constexpr uint32_t kSlowestPace = 2048;

struct Extent {
  std::span<std::byte> bytes;
  const Registration* registration = nullptr;
};

Extent ExtentOf(const SharedBuf& buffer, uint32_t offset) {
  const Block* block = BufferAccess::BlockOf(buffer);
  return {BufferAccess::BytesOf(buffer).subspan(offset), block->registration};
}

// The contiguous bytes from `offset` on.
Extent ExtentOf(const Transfer& transfer, uint32_t offset) {
  if (transfer.bulk != nullptr) return {transfer.bulk->At(transfer.bulk_offset + offset)};
  if (!transfer.outbound) return ExtentOf(BufferAccess::Alias(transfer.call.reply), offset);
  const Message& request = transfer.call.request;
  return offset < request.prefix().size()
             ? ExtentOf(request.prefix(), offset)
             : ExtentOf(request.body(), offset - request.prefix().size());
}

// What the receiver allows to be under way on one rail.
uint32_t PaceOf(const Borrowing& borrowing) {
  return borrowing.rendezvous.transfer.outbound ? std::max(borrowing.loan.pace, kSlowestPace)
                                                : borrowing.rail.RdmaPace();
}

// Each notice costs a packet and the server's attention, so it waits to cover half the pace.
bool IsWorthANotice(const Borrowing& borrowing, uint64_t completed) {
  uint32_t written = 0;
  for (const Borrowing::Chunk& chunk : borrowing.chunks) {
    if (chunk.work > completed) return written >= PaceOf(borrowing) / 2;
    written += chunk.range.size();
  }
  return true;
}

bool HasChunks(const Rendezvous& rendezvous) {
  return std::ranges::any_of(rendezvous.rails, [](const std::unique_ptr<Borrowing>& borrowing) {
    return borrowing != nullptr && !borrowing->chunks.empty();
  });
}

}  // namespace

void Borrowing::OnConnectionChanged(Instant now) { borrower.OnConnectionChanged(*this, now); }

void Borrower::Start(Transfer& transfer) {
  Rendezvous& rendezvous = *(transfer.rendezvous = new Rendezvous(transfer));
  rendezvous.todo.Add({0, transfer.total});
  waiting_.PushBack(rendezvous);
  Activate();
}

void Borrower::OnPermit(Rendezvous& rendezvous) {
  if (!rendezvous.linked()) waiting_.PushBack(rendezvous);
  Activate();
}

void Borrower::End(Rendezvous& rendezvous) {
  Deactivate(rendezvous);
  rendezvous.transfer.rendezvous = nullptr;
  delete &rendezvous;
}

void Borrower::Activate() {
  for (; active_count_ < kMostActive && !waiting_.empty(); ++active_count_) {
    active_.PushBack(*waiting_.PopFront());
    active_.back()->active = true;
  }
  if (active_count_ != 0) transfers_.WakeBorrower();
}

void Borrower::Deactivate(Rendezvous& rendezvous) {
  for (std::unique_ptr<Borrowing>& borrowing : rendezvous.rails) {
    if (borrowing != nullptr) Reset(*borrowing);
    borrowing.reset();
  }
  rendezvous.Unlink();
  if (std::exchange(rendezvous.active, false)) --active_count_;
  Activate();
}

// Takes back what is under way, and leaves the connection.
void Borrower::Reset(Borrowing& borrowing) {
  Rendezvous& rendezvous = borrowing.rendezvous;
  if (!borrowing.chunks.empty() && borrowing.connection() != nullptr) {
    rdma_.Close(*borrowing.connection());
  }
  rdma_.Leave(borrowing);
  for (const Borrowing::Chunk& chunk : borrowing.chunks) rendezvous.todo.Add(chunk.range);
  if (!rendezvous.transfer.outbound && borrowing.stage == Stage::kLent) {
    --borrowing.rail.rdma_arrivals;
  }
  borrowing.chunks.clear();
  borrowing.in_flight = 0;
  borrowing.stage = Stage::kIdle;
}

bool Borrower::Advance(ClientLink& link, uint32_t usable_rails, Instant now) {
  const uint32_t rail = link.session_rail();
  for (Rendezvous* rendezvous = active_.front(); rendezvous != nullptr;) {
    if ((rendezvous->refused_rails >> rail & 1) == 0) {
      const Step step = Advance(*rendezvous, link, now);
      if (step == Step::kBlocked) return false;
      if (step == Step::kRefused) {
        if (rendezvous->rails[rail] != nullptr) Reset(*rendezvous->rails[rail]);
        rendezvous->refused_rails |= 1U << rail;
      }
    }
    Rendezvous* const before = active_.Before(*rendezvous);
    if ((usable_rails & ~rendezvous->refused_rails) == 0) {
      LeaveToDatagrams(*rendezvous);
    } else if (!rendezvous->transfer.permitted && !link.is_spare() &&
               (rendezvous->refused_rails >> rail & 1) != 0) {
      // It must wait for its permit, which may depend on a transfer queued behind it, so make way.
      Deactivate(*rendezvous);
    } else {
      rendezvous = active_.After(*rendezvous);
      continue;
    }
    rendezvous = before == nullptr ? active_.front() : active_.After(*before);
  }
  return true;
}

void Borrower::LeaveToDatagrams(Rendezvous& rendezvous) {
  Deactivate(rendezvous);
  while (!rendezvous.todo.empty()) {
    transfers_.Queue(rendezvous.transfer, rendezvous.todo.TakeFront(UINT32_MAX));
  }
  ++context_.stats.rdma.fallbacks;
  End(rendezvous);
}

Borrower::Step Borrower::Advance(Rendezvous& rendezvous, ClientLink& link, Instant now) {
  if (!link.AllowsRdma()) return Step::kRefused;
  std::unique_ptr<Borrowing>& borrowing = rendezvous.rails[link.session_rail()];
  if (borrowing == nullptr) borrowing = std::make_unique<Borrowing>(*this, rendezvous, link);
  if (borrowing->strikes >= kMostStrikes) {
    context_.log.Write(LogLevel::kWarning,
                       absl::StrCat("RDMA to ", link.rail().transport.Describe(link.route()),
                                    " keeps failing; datagrams take over for a while"),
                       now);
    link.RestRdmaUntil(now + kRest);
    return Step::kRefused;
  }
  // If it is linked, news of its connection is pending, and that may have closed.
  if (rendezvous.todo.empty() || borrowing->linked()) return Step::kDone;
  if (borrowing->stage == Stage::kIdle) return Ask(*borrowing, link, now);
  if (borrowing->stage == Stage::kAsked || !borrowing->connection()->ready()) return Step::kDone;
  return StartChunks(*borrowing, link, now);
}

// Asks for a loan. A request asks before its permit, as the server usually has memory at once.
Borrower::Step Borrower::Ask(Borrowing& borrowing, ClientLink& link, Instant now) {
  const Transfer& transfer = borrowing.rendezvous.transfer;
  if (!transfer.permitted && link.is_spare()) return Step::kDone;
  if (borrowing.connection() == nullptr) {
    RdmaConnection* connection = rdma_.Open(link.rail(), link.route(), now);
    if (connection == nullptr) return Step::kRefused;
    rdma_.Join(borrowing, *connection);
  }
  const QueueAddresses addresses = QueueAddresses::Of(*borrowing.connection());
  const std::string payload = addresses.Serialize();
  TxPacket* packet = link.Room(wire::kFrameOverhead<wire::Borrow> + payload.size());
  if (packet == nullptr) return Step::kBlocked;
  link.writer().AddFrame(*packet, wire::FrameType::kBorrow,
                         addresses.Head(transfer.call.ref, transfer.part), 0,
                         std::as_bytes(std::span(payload)));
  link.RecordCargo(SentPacket::Cargo::kBorrow, transfer.call.ref, transfer.part);
  borrowing.stage = Stage::kAsked;
  return Step::kDone;
}

void Borrower::OnLoan(Rendezvous& rendezvous, const wire::Frame& frame, ClientLink& link,
                      Instant now) {
  const auto loan = frame.fields<wire::Loan>();
  const auto addresses = QueueAddresses::Parse(loan.borrow, frame.payload<wire::Loan>());
  Borrowing* borrowing = rendezvous.rails[link.session_rail()].get();
  RdmaConnection* connection = borrowing == nullptr ? nullptr : borrowing->connection();
  // Ignore a loan for a connection that has since been replaced.
  if (!addresses || connection == nullptr || addresses->receiver != connection->queue().address())
    return;
  transfers_.WakeBorrower();

  const auto answer = static_cast<LoanAnswer>(frame.flags);
  if (answer == LoanAnswer::kReconnect ||
      (answer == LoanAnswer::kLent && !rdma_.Pair(*connection, addresses->sender, now))) {
    rdma_.Close(*connection);
  } else if (borrowing->stage == Stage::kLent) {
    if (answer == LoanAnswer::kLent) borrowing->loan.pace = loan.pace;
  } else if (answer == LoanAnswer::kLent && loan.begin < rendezvous.transfer.total) {
    Accept(*borrowing, loan);
  } else if (answer != LoanAnswer::kNotNow) {
    Reset(*borrowing);
    rendezvous.refused_rails |= 1U << link.session_rail();
  } else if (!rendezvous.transfer.permitted) {
    // Give up its active place, since it may be waiting for memory that queued transfers hold.
    Deactivate(rendezvous);
  } else if (std::exchange(borrowing->stage, Stage::kIdle) == Stage::kAsked) {
    borrowing->strikes += kStrikesForError;
  }
}

void Borrower::Accept(Borrowing& borrowing, const wire::Loan& loan) {
  Transfer& transfer = borrowing.rendezvous.transfer;
  borrowing.loan = loan;
  borrowing.stage = Stage::kLent;
  transfer.permitted = true;
  if (!transfer.outbound) ++borrowing.rail.rdma_arrivals;
}

Borrower::Step Borrower::StartChunks(Borrowing& borrowing, ClientLink& link, Instant now) {
  Rendezvous& rendezvous = borrowing.rendezvous;
  Transfer& transfer = rendezvous.transfer;
  RdmaConnection& connection = *borrowing.connection();
  const wire::Loan& loan = borrowing.loan;
  const uint32_t most = std::min(borrowing.rail.rdma_chunk, PaceOf(borrowing) / 2);
  const auto direction =
      transfer.outbound ? RdmaQueue::Direction::kWrite : RdmaQueue::Direction::kRead;
  uint64_t latest = 0;
  Step step = Step::kDone;
  while (!rendezvous.todo.empty()) {
    const Range next = rendezvous.todo.front();
    // A message's prefix lies outside the window.
    if (next.begin < loan.begin) {
      transfers_.Queue(transfer, rendezvous.todo.TakeFront(loan.begin - next.begin));
      continue;
    }
    Borrowing::Chunk chunk = {.range = {next.begin, next.begin + std::min(most, next.size())}};
    if (borrowing.in_flight + chunk.range.size() > PaceOf(borrowing) ||
        !connection.queue().HasRoomToMove(direction)) {
      break;
    }
    const absl::StatusOr<std::span<std::byte>> local = Prepare(borrowing, chunk);
    if (!local.ok()) {
      context_.log.Write(LogLevel::kWarning,
                         absl::StrCat("a transfer goes by datagrams: ", local.status().message()),
                         now);
      step = Step::kRefused;
      break;
    }
    latest = chunk.work =
        connection.queue().Move(direction, *local, chunk.covering.memory,
                                {loan.address + (next.begin - loan.begin), loan.key});
    rendezvous.todo.TakeFront(chunk.range.size());
    borrowing.in_flight += chunk.range.size();
    link.CountBytes(chunk.range.size());
    if (transfer.outbound) {
      context_.stats.tx_bytes_copied += chunk.staging.size();
      transfers_.OnSent(transfer, chunk.range);
    }
    borrowing.chunks.push_back(std::move(chunk));
  }
  if (latest != 0) rdma_.Submit(connection, latest, now);
  return step;
}

// Shortens the chunk to contiguous memory, and returns the registered bytes to move.
absl::StatusOr<std::span<std::byte>> Borrower::Prepare(Borrowing& borrowing,
                                                       Borrowing::Chunk& chunk) {
  const Transfer& transfer = borrowing.rendezvous.transfer;
  Extent extent = ExtentOf(transfer, chunk.range.begin);
  extent.bytes = extent.bytes.first(std::min<size_t>(extent.bytes.size(), chunk.range.size()));
  if (transfer.bulk != nullptr && extent.bytes.size() < chunk.range.size()) {
    const uint64_t offset = transfer.bulk_offset + chunk.range.begin;
    const size_t small =
        context_.registrations.IsInRegion(extent.bytes) ? kSmallSegment : kSmallUnregisteredSegment;
    const uint32_t run = transfer.bulk->SmallRun(offset, chunk.range.size(), small);
    if (run > extent.bytes.size() && context_.pool.TryAllocate(run, chunk.staging)) {
      extent = ExtentOf(BufferAccess::Alias(chunk.staging), 0);
      if (transfer.outbound) transfer.bulk->CopyOut(offset, extent.bytes);
    }
  }
  chunk.range.end = chunk.range.begin + extent.bytes.size();
  absl::StatusOr<Covering> covering =
      Covering::Of(extent.bytes, !transfer.outbound, extent.registration, *borrowing.connection(),
                   context_.registrations);
  if (!covering.ok()) return covering.status();
  chunk.covering = *std::move(covering);
  return extent.bytes;
}

void Borrower::OnConnectionChanged(Borrowing& borrowing, Instant now) {
  transfers_.WakeBorrower();
  if (borrowing.connection() == nullptr) {
    using enum RdmaUser::Closure;
    const RdmaUser::Closure closure = borrowing.closure();
    borrowing.strikes += closure == kStall   ? kStrikesForStall
                         : closure == kError ? kStrikesForError
                                             : 1;
    return Reset(borrowing);
  }
  Rendezvous& rendezvous = borrowing.rendezvous;
  const uint64_t completed = borrowing.connection()->queue().completed();
  if (rendezvous.transfer.outbound && !IsWorthANotice(borrowing, completed)) return;
  for (auto& chunks = borrowing.chunks; !chunks.empty() && chunks.front().work <= completed;
       chunks.pop_front()) {
    borrowing.strikes = 0;
    Finish(borrowing, chunks.front(), now);
  }
  if (!rendezvous.todo.empty() || HasChunks(rendezvous)) return;
  Transfer& transfer = rendezvous.transfer;
  End(rendezvous);
  if (transfer.part == wire::kReplyPart && transfer.received.missing() == 0) {
    transfers_.OnReplyRead(transfer);
  }
}

void Borrower::Finish(Borrowing& borrowing, const Borrowing::Chunk& chunk, Instant now) {
  Rendezvous& rendezvous = borrowing.rendezvous;
  Transfer& transfer = rendezvous.transfer;
  EndpointStats& stats = context_.stats;
  if (transfer.outbound) {
    stats.rdma.bytes_written += chunk.range.size();
    return transfers_.Tell(transfer, chunk.range, borrowing.session_rail);
  }
  borrowing.in_flight -= chunk.range.size();
  stats.rdma.bytes_read += chunk.range.size();
  if (!chunk.staging.empty()) {
    transfer.bulk->CopyIn(transfer.bulk_offset + chunk.range.begin, chunk.staging);
    stats.rx_bytes_copied += chunk.staging.size();
  }
  transfers_.OnReceived(transfer, chunk.range);
  if (rendezvous.told_at == Instant{}) rendezvous.told_at = now;
  const Duration interval =
      std::min(context_.peer_timeout / kReportsPerPeerTimeout, kLongestBetweenReports);
  if (transfer.received.missing() != 0 && now - rendezvous.told_at >= interval) {
    rendezvous.told_at = now;
    transfers_.Tell(transfer, chunk.range, Owner::kOnLead);
  }
}

void Borrower::OnNoticeResolved(Rendezvous& rendezvous, uint32_t rail, Range range) {
  Borrowing* borrowing = rendezvous.rails[rail].get();
  if (!rendezvous.transfer.outbound || borrowing == nullptr) return;
  // The notice may be a repeat, or from an earlier connection, so do not go below zero.
  borrowing->in_flight -= std::min(range.size(), borrowing->in_flight);
  transfers_.WakeBorrower();
}

void Borrower::AskAgain(uint32_t rail) {
  for (Rendezvous* each = active_.front(); each != nullptr; each = active_.After(*each)) {
    Borrowing* borrowing = each->rails[rail].get();
    if (borrowing == nullptr || borrowing->stage != Stage::kAsked) continue;
    borrowing->stage = Stage::kIdle;
    transfers_.WakeBorrower();
  }
}

void Borrower::LeaveRail(uint32_t rail) {
  for (Rendezvous* each = active_.front(); each != nullptr; each = active_.After(*each)) {
    if (each->rails[rail] != nullptr) Reset(*each->rails[rail]);
    transfers_.WakeBorrower();
  }
}

}  // namespace flit::internal
