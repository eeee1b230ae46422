#include "flit/rpc/protocol/client_transfers.h"

#include <algorithm>

namespace flit::internal {
namespace {

using Cargo = SentPacket::Cargo;
using Lane = Throttle::Lane;

constexpr uint32_t kTurnBytes = 64 * 1024;
// A window is pulled in several parts, so that one is arriving while another is asked for.
constexpr uint32_t kPullsPerWindow = 4;
constexpr uint32_t kMostPiecesPerPull = 64;
constexpr uint32_t kFewestPullsToStall = 64;

// The first call leaves the list when it has no more to move, and goes last when its turn is used.
void Rotate(IntrusiveList<ClientCall>& calls, bool has_more, uint32_t& turn_used) {
  if (has_more && turn_used < kTurnBytes) return;
  turn_used = 0;
  ClientCall* call = calls.PopFront();
  if (has_more) calls.PushBack(*call);
}

}  // namespace

void ClientTransfers::StartUpload(ClientCall& call) {
  call.upload = client_.uploads.New();
  call.upload->unsent.Add({0, static_cast<uint32_t>(call.request.size())});
  Enlist(call);
}

void ClientTransfers::OnPermit(ClientCall& call, bool resend_eager) {
  if (call.upload == nullptr || std::exchange(call.upload->permitted, true)) return;
  if (resend_eager) call.upload->unsent.Add({0, call.upload->high_water});
  Enlist(call);
}

void ClientTransfers::SendPieces(ClientLink& link, Instant now) {
  constexpr uint32_t kOverhead = wire::kFrameOverhead<wire::CallPiece>;
  link.WantLargerPackets();
  link.SendPathProbeIfDue();
  Throttle& throttle = link.throttle();
  const uint32_t window = link.credits().piece_window();
  const uint32_t most = std::min<uint32_t>(
      link.max_packet() - sizeof(wire::ClientHeader) - kOverhead, throttle.Quantum(window));
  while (ClientCall* call = uploads_.front()) {
    Upload& upload = *call->upload;
    const Range next = upload.unsent.front();
    const uint32_t length = std::min({most, next.size(), SendableEnd(upload) - next.begin});
    if (!link.credits().AllowsPiece(length) || !throttle.Allows(Lane::kPieces)) return;
    TxPacket* packet = link.Room(kOverhead + length);
    if (packet == nullptr) return;

    const Range range = upload.unsent.TakeFront(length);
    const auto total = static_cast<uint32_t>(call->request.size());
    client_.endpoint.writer.AddPayloadFrame(*packet, wire::FrameType::kCallPiece,
                                            wire::CallPiece{HeadOf(*call, now), total, range.begin},
                                            call->request, range.begin, length);
    link.RecordCargo(Cargo::kPiece, call->ref, range);
    throttle.ChargeLarge(Lane::kPieces, length, window, link.rtt().smoothed());
    if (range.begin < upload.high_water) client_.CountRetransmit(stats_);
    upload.high_water = std::max(upload.high_water, range.end);
    call->wholly_sent |= range.end == total;
    Rotate(uploads_, HasSendable(upload), upload_turn_ += length);
  }
}

ClientTransfers::Progress ClientTransfers::OnReplyPiece(ClientCall& call, uint32_t total,
                                                        uint32_t offset,
                                                        std::span<const std::byte> bytes) {
  const bool first = call.download == nullptr;
  if (first) {
    Stop(call);
    call.request = {};
    call.wholly_sent = true;
    Download& download = *(call.download = client_.downloads.New());
    download.call = &call;
    download.total = total;
    const bool has_room =
        call.reply.capacity() >= total || client_.memory.Reserve(download, account_, total);
    if (has_room && !StartDownload(call)) return Progress::kNoMemory;
  }
  Download& download = *call.download;
  // A piece that there is no room for yet is asked for again later.
  if (!download.reassembly.started()) return Progress::kIncomplete;
  const uint32_t missing_before = download.reassembly.missing();
  if (total != download.total || !download.reassembly.Add(offset, bytes)) {
    ++client_.endpoint.stats.drops.malformed;
    return Progress::kIncomplete;
  }
  client_.endpoint.stats.rx_bytes_copied += missing_before - download.reassembly.missing();
  if (download.reassembly.missing() != missing_before) download.empty_pulls = 0;
  if (download.reassembly.missing() == 0) {
    call.reply = download.reassembly.Take();
    return Progress::kComplete;
  }
  if (first && offset == 0) download.unasked.TakeFront(bytes.size());
  return Progress::kIncomplete;
}

bool ClientTransfers::StartDownload(ClientCall& call) {
  Download& download = *call.download;
  if (!PrepareReply(call, download.total, client_.endpoint.pool)) return false;
  download.reassembly.Start(std::move(call.reply));
  download.unasked.Add({0, download.total});
  Enlist(call);
  return true;
}

void ClientTransfers::SendPulls(ClientLink& link) {
  link.WantLargerPackets();
  const uint32_t window = link.PullWindow();
  Throttle& throttle = link.throttle();
  const uint32_t quantum = throttle.Quantum(window);
  const uint32_t piece = std::min<uint32_t>(
      link.max_packet() - sizeof(wire::ServerHeader) - wire::kFrameOverhead<wire::ReplyPiece>,
      quantum);
  // Whole pieces, since a run of equal packets is cheaper to send and to receive.
  const uint32_t most = piece * std::clamp(std::min(window / kPullsPerWindow, quantum) / piece, 1U,
                                           kMostPiecesPerPull);
  while (ClientCall* call = downloads_.front()) {
    RangeSet& unasked = call->download->unasked;
    const uint32_t length = std::min(most, unasked.front().size());
    if (!link.credits().AllowsPull(length, window) || !throttle.Allows(Lane::kPulls)) return;
    TxPacket* packet = link.Room(wire::kFrameOverhead<wire::Pull>);
    if (packet == nullptr) return;

    const Range range = unasked.TakeFront(length);
    client_.endpoint.writer.AddFrame(*packet, wire::FrameType::kPull,
                                     wire::Pull{call->ref, range.begin, length});
    link.RecordCargo(Cargo::kPull, call->ref, range);
    throttle.ChargeLarge(Lane::kPulls, length, window, link.rtt().smoothed());
    Rotate(downloads_, !unasked.empty(), download_turn_ += length);
  }
}

uint32_t ClientTransfers::OnResolved(ClientCall& call, const SentPacket& packet, bool lost) {
  uint32_t gaps = 0;
  if (packet.cargo == Cargo::kPiece) {
    if (!lost || call.upload == nullptr) return 0;
    call.upload->unsent.Add(packet.range);
    ++gaps;
  } else {
    // A pull is acknowledged after its last piece, so whatever has not come is lost.
    call.download->reassembly.received().ForEachGap(packet.range, [&](Range gap) {
      call.download->unasked.Add(gap);
      client_.CountRetransmit(stats_);
      ++gaps;
    });
  }
  if (gaps != 0) Enlist(call);
  return gaps;
}

bool ClientTransfers::HasStalled(Download& download, Instant now) const {
  if (download.empty_pulls++ == 0) download.empty_since = now;
  // The count keeps a pause of our own from looking like the server's fault.
  return download.empty_pulls > kFewestPullsToStall &&
         now - download.empty_since >= client_.endpoint.options.peer_timeout;
}

void ClientTransfers::Stop(ClientCall& call) {
  call.Unlink();
  if (call.upload != nullptr) client_.uploads.Delete(std::exchange(call.upload, nullptr));
  if (call.download != nullptr) {
    client_.memory.Release(*call.download);
    client_.downloads.Delete(std::exchange(call.download, nullptr));
  }
}

uint32_t ClientTransfers::SendableEnd(const Upload& upload) {
  return upload.permitted ? UINT32_MAX : wire::kEagerBytes;
}

bool ClientTransfers::HasSendable(const Upload& upload) {
  return !upload.unsent.empty() && upload.unsent.front().begin < SendableEnd(upload);
}

void ClientTransfers::Enlist(ClientCall& call) {
  if (call.linked()) return;
  if (call.upload != nullptr && HasSendable(*call.upload)) uploads_.PushBack(call);
  if (call.download != nullptr && !call.download->unasked.empty()) downloads_.PushBack(call);
}

}  // namespace flit::internal
