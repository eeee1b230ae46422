#include "flit/apps/bench/floor/stream.h"

#include <algorithm>
#include <cstring>

#include "flit/apps/bench/floor/silence.h"
#include "flit/apps/bench/floor/wire.h"

namespace flit::bench {
namespace {

// One end of a stream. Piece numbers continue from one message to the next. The sender starts a
// message only when the previous one is acknowledged, so that ack also serves as the next request.
class StreamEnd {
 public:
  StreamEnd(Link& link, const FloorPlan& plan, MessageBuffers& buffers, bool is_client)
      : link_(link),
        plan_(plan),
        buffers_(buffers),
        is_client_(is_client),
        pieces_per_message_(plan.pieces_per_message()),
        pieces_per_flush_(link.limits().flush_bytes / (kPieceOverheadBytes + plan.piece_bytes) + 1),
        silence_(plan.shares_cpu != 0),
        requested_(is_client) {}

  // Moves one message, and returns false if the stream ended first.
  bool Move() {
    const bool sends = (plan_.traffic == Traffic::kRequest) == is_client_;
    const bool moved = sends ? Send(done_ + pieces_per_message_) : Receive(done_);
    tally_.completed += moved ? 1 : 0;
    return moved;
  }

  const Tally& tally() const { return tally_; }

 private:
  static constexpr size_t kAcksPerWindow = 4;

  bool Send(uint64_t end) {
    const uint64_t first = done_;
    uint64_t next = first;
    while (done_ < end) {
      const uint64_t limit = std::min({end, done_ + plan_.window_pieces, next + pieces_per_flush_});
      const bool may_send = requested_ && next < limit;
      if (may_send) {
        for (; next < limit; ++next) {
          StagePacket(link_, {plan_.slice, PacketKind::kPiece, 1, next}, kPieceOverheadBytes,
                      PieceOf(buffers_.source(), next - first));
        }
        link_.Flush();
      }

      const uint64_t before = done_;
      for (const Link::Packet packet :
           link_.Receive(std::min<size_t>(plan_.window_pieces, kAcksPerWindow))) {
        const std::optional<PacketHeader> header = ReadHeader(packet, plan_.slice);
        if (!header) continue;
        if (header->kind == PacketKind::kAck) {
          requested_ = true;
          done_ = std::clamp(header->number, done_, end);
        } else if (!Obey(*header)) {
          return false;
        }
      }
      next = std::max(next, done_);
      if (done_ != before) silence_.Break();
      if (done_ != before || may_send) continue;

      const Silence::Verdict verdict = silence_.Extend();
      if (verdict == Silence::Verdict::kGiveUp) return false;
      if (verdict == Silence::Verdict::kResend) {
        tally_.retransmits += next - done_;
        next = done_;
      }
    }
    return true;
  }

  bool Receive(uint64_t first) {
    const uint64_t end = first + pieces_per_message_;
    const uint64_t pieces_per_ack = std::max<uint64_t>(plan_.window_pieces / kAcksPerWindow, 1);
    const std::span<std::byte> message = buffers_.destination();
    if (is_client_) Acknowledge();
    while (done_ < end) {
      if (done_ - acknowledged_ >= pieces_per_ack) Acknowledge();
      const uint64_t before = done_;
      for (const Link::SplitPacket& packet :
           link_.ReceiveSplit(kPieceOverheadBytes, plan_.piece_bytes,
                              message.subspan((done_ - first) * plan_.piece_bytes))) {
        const std::optional<PacketHeader> header = ReadHeader(packet.head, plan_.slice);
        if (!header) continue;
        if (header->kind != PacketKind::kPiece) {
          if (!Obey(*header)) return false;
        } else if (header->number == done_ && done_ < end) {
          Store(packet.tail, PieceOf(message, done_ - first));
        }
      }
      if (done_ != before) {
        silence_.Break();
        continue;
      }
      const Silence::Verdict verdict = silence_.Extend();
      if (verdict == Silence::Verdict::kGiveUp) return false;
      if (verdict == Silence::Verdict::kResend) Acknowledge();
    }
    if (plan_.verify != 0 && !buffers_.CheckAndClear()) ++tally_.corrupt;
    if (!is_client_) Acknowledge();
    return true;
  }

  template <typename Byte>
  std::span<Byte> PieceOf(std::span<Byte> message, uint64_t index) const {
    const std::span<Byte> rest = message.subspan(index * plan_.piece_bytes);
    return rest.first(std::min<size_t>(rest.size(), plan_.piece_bytes));
  }

  void Store(Link::Packet piece, std::span<std::byte> place) {
    if (piece.size() != place.size()) return;
    // Behind a stray packet, the kernel has put the piece further along the same buffer.
    if (piece.data() != place.data()) std::memmove(place.data(), piece.data(), place.size());
    ++done_;
  }

  void Acknowledge() {
    acknowledged_ = done_;
    SendBareHeader(link_, {plan_.slice, PacketKind::kAck, 0, done_},
                   is_client_ ? kClientHeaderBytes : kServerHeaderBytes);
  }

  // Returns false if the packet ends the slice.
  bool Obey(const PacketHeader& header) {
    if (header.kind == PacketKind::kHello && !is_client_) {
      silence_.Break();
      SendBareHeader(link_, header, kServerHeaderBytes);
    }
    return header.kind != PacketKind::kStop;
  }

  Link& link_;
  const FloorPlan plan_;
  MessageBuffers& buffers_;
  const bool is_client_;
  const uint64_t pieces_per_message_;
  const uint64_t pieces_per_flush_;
  Silence silence_;

  bool requested_;     // A server sends nothing before the client's clock has started.
  uint64_t done_ = 0;  // Pieces that the receiver is known to have.
  uint64_t acknowledged_ = 0;
  Tally tally_;
};

}  // namespace

absl::StatusOr<Tally> RunStreamClient(Link& link, const FloorPlan& plan, MessageBuffers& buffers,
                                      Instant until) {
  StreamEnd end(link, plan, buffers, /*is_client=*/true);
  do {
    if (!end.Move()) return PeerWentQuiet();
  } while (Instant::clock::now() < until);
  return end.tally();
}

Tally RunStreamServer(Link& link, const FloorPlan& plan, MessageBuffers& buffers) {
  StreamEnd end(link, plan, buffers, /*is_client=*/false);
  while (end.Move() && !apps::StopRequested()) {
  }
  return end.tally();
}

}  // namespace flit::bench
