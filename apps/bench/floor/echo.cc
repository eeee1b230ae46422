#include "flit/apps/bench/floor/echo.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "flit/apps/bench/floor/silence.h"
#include "flit/apps/bench/floor/wire.h"

namespace flit::bench {
namespace {

// Flushes a link whenever enough is staged.
class Batch {
 public:
  explicit Batch(Link& link) : link_(link), limits_(link.limits()) {}

  void Add(size_t messages, size_t bytes) {
    messages_ += messages;
    bytes_ += bytes;
    if (messages_ >= limits_.flush_messages || bytes_ >= limits_.flush_bytes) Flush();
  }

  void Flush() {
    if (bytes_ != 0) link_.Flush();
    messages_ = bytes_ = 0;
  }

 private:
  Link& link_;
  const LinkLimits limits_;
  size_t messages_ = 0;
  size_t bytes_ = 0;
};

size_t PacketsInFlight(const FloorPlan& plan) {
  return (plan.window_pieces - 1) / plan.pieces_per_packet + 1;
}

// Calls `visit(frame header, payload)` for each frame that lies wholly within `frames`.
template <typename Visit>
void ForEachFrame(Link::Packet frames, size_t frame_bytes, Visit visit) {
  while (frames.size() >= frame_bytes) {
    FrameHeader frame;
    std::memcpy(&frame, frames.data(), sizeof(frame));
    if (frame.length > frames.size() - frame_bytes) return;
    visit(frame, frames.data() + frame_bytes);
    frames = frames.subspan(frame_bytes + frame.length);
  }
}

std::byte* WriteFrame(std::byte* out, size_t frame_bytes, const FrameHeader& frame,
                      const std::byte* payload) {
  std::memcpy(out, &frame, sizeof(frame));
  std::memcpy(out + frame_bytes, payload, frame.length);
  return out + frame_bytes + frame.length;
}

class EchoClient {
 public:
  EchoClient(Link& link, const FloorPlan& plan, MessageBuffers& buffers)
      : link_(link),
        plan_(plan),
        pieces_per_message_(plan.pieces_per_message()),
        expected_(PacketsInFlight(plan)),
        source_(buffers.source()),
        destination_(buffers.destination()),
        batch_(link),
        silence_(plan.shares_cpu != 0) {}

  bool EchoOneMessage() { return Exchange(sent_ + pieces_per_message_, kNever); }
  bool EchoUntil(Instant until) { return Exchange(UINT64_MAX, until); }

  Tally tally() const {
    Tally tally = tally_;
    tally.completed = received_ / pieces_per_message_;
    return tally;
  }

 private:
  static constexpr unsigned kBurstsPerClockReading = 16;

  // Runs until `goal` pieces are back, or those begun by `until`. False if the server went quiet.
  bool Exchange(uint64_t goal, Instant until) {
    goal_ = goal;
    FillWindow();
    for (unsigned bursts = 0; received_ < goal_;) {
      batch_.Flush();
      const uint64_t before = received_;
      for (const Link::Packet packet : link_.Receive(expected_)) {
        TakeReply(packet);
        FillWindow();
      }
      if (received_ == before) {
        const Silence::Verdict verdict = silence_.Extend();
        if (verdict == Silence::Verdict::kGiveUp) return false;
        if (verdict == Silence::Verdict::kResend) Resend();
        continue;
      }
      silence_.Break();
      if (goal_ == UINT64_MAX && ++bursts % kBurstsPerClockReading == 0 &&
          Instant::clock::now() >= until) {
        goal_ = (sent_ + pieces_per_message_ - 1) / pieces_per_message_ * pieces_per_message_;
      }
    }
    return true;
  }

  void FillWindow() {
    const uint64_t limit = std::min(goal_, received_ + plan_.window_pieces);
    while (sent_ < limit) {
      const auto frames =
          static_cast<uint16_t>(std::min<uint64_t>(plan_.pieces_per_packet, limit - sent_));
      // Only whole messages share a packet, so its frames are all alike.
      const FrameHeader frame = {next_offset_,
                                 std::min(plan_.piece_bytes, plan_.message_bytes - next_offset_)};
      const size_t bytes = kClientHeaderBytes + frames * (kClientFrameBytes + frame.length);
      std::byte* out =
          StagePacket(link_, {plan_.slice, PacketKind::kEcho, frames, attempt_}, bytes);
      out += kClientHeaderBytes;
      for (size_t i = 0; i < frames; ++i) {
        out = WriteFrame(out, kClientFrameBytes, frame, source_.data() + frame.offset);
      }
      next_offset_ += frame.length;
      if (next_offset_ == plan_.message_bytes) next_offset_ = 0;
      sent_ += frames;
      batch_.Add(frames, bytes);
    }
  }

  void TakeReply(Link::Packet packet) {
    const std::optional<PacketHeader> header = ReadHeader(packet, plan_.slice);
    if (!header || header->kind != PacketKind::kEcho || header->number != attempt_ ||
        header->frames > sent_ - received_ || packet.size() < kServerHeaderBytes) {
      return;
    }
    received_ += header->frames;
    ForEachFrame(packet.subspan(kServerHeaderBytes), kServerFrameBytes,
                 [this](const FrameHeader& frame, const std::byte* payload) {
                   if (size_t{frame.offset} + frame.length > destination_.size()) {
                     ++tally_.corrupt;
                     return;
                   }
                   std::memcpy(destination_.data() + frame.offset, payload, frame.length);
                   if (plan_.verify != 0 &&
                       std::memcmp(source_.data() + frame.offset, payload, frame.length) != 0) {
                     ++tally_.corrupt;
                   }
                 });
  }

  // Treats all that is in flight as lost, and sends the same amount again.
  void Resend() {
    ++attempt_;
    tally_.retransmits += sent_ - received_;
    sent_ = received_;
    next_offset_ = static_cast<uint32_t>(sent_ % pieces_per_message_ * plan_.piece_bytes);
    FillWindow();
  }

  Link& link_;
  const FloorPlan plan_;
  const uint64_t pieces_per_message_;
  const size_t expected_;
  const std::span<const std::byte> source_;
  const std::span<std::byte> destination_;
  Batch batch_;
  Silence silence_;

  // Counted in pieces of messages.
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  uint64_t goal_ = 0;

  uint32_t next_offset_ = 0;
  uint64_t attempt_ = 0;
  Tally tally_;
};

// Returns the size of the answer, or zero if `request` is malformed.
size_t StageEcho(Link& link, const PacketHeader& header, Link::Packet request) {
  const Link::Packet frames = request.subspan(kClientHeaderBytes);
  if (header.frames == 0 || header.frames * kClientFrameBytes > frames.size()) return 0;
  const size_t bytes =
      kServerHeaderBytes + frames.size() - header.frames * (kClientFrameBytes - kServerFrameBytes);
  std::byte* out = StagePacket(link, header, bytes);
  const std::byte* const end = out + bytes;
  out += kServerHeaderBytes;
  ForEachFrame(frames, kClientFrameBytes, [&](const FrameHeader& frame, const std::byte* payload) {
    if (kServerFrameBytes + frame.length <= static_cast<size_t>(end - out)) {
      out = WriteFrame(out, kServerFrameBytes, frame, payload);
    }
  });
  return bytes;
}

}  // namespace

absl::StatusOr<Tally> RunEchoClient(Link& link, const FloorPlan& plan, MessageBuffers& buffers,
                                    Instant until, apps::Histogram* latencies) {
  EchoClient client(link, plan, buffers);
  if (latencies == nullptr) {
    if (!client.EchoUntil(until)) return PeerWentQuiet();
    return client.tally();
  }
  Instant now = Instant::clock::now();
  do {
    if (!client.EchoOneMessage()) return PeerWentQuiet();
    const Instant began = std::exchange(now, Instant::clock::now());
    latencies->Record(now - began);
  } while (now < until);
  return client.tally();
}

void RunEchoServer(Link& link, const FloorPlan& plan) {
  const size_t expected = PacketsInFlight(plan);
  const size_t largest = link.limits().packet_bytes;
  Batch batch(link);
  Silence silence(plan.shares_cpu != 0);
  while (!apps::StopRequested()) {
    const std::span<const Link::Packet> packets = link.Receive(expected);
    if (packets.empty() && silence.Extend() == Silence::Verdict::kGiveUp) return;
    for (const Link::Packet packet : packets) {
      const std::optional<PacketHeader> header = ReadHeader(packet, plan.slice);
      if (!header || packet.size() > largest) continue;
      silence.Break();
      if (header->kind == PacketKind::kEcho) [[likely]] {
        batch.Add(header->frames, StageEcho(link, *header, packet));
      } else if (header->kind == PacketKind::kHello) {
        SendBareHeader(link, *header, kServerHeaderBytes);
      } else if (header->kind == PacketKind::kStop) {
        return batch.Flush();
      }
    }
    batch.Flush();
  }
}

}  // namespace flit::bench
