#include "flit/rpc/link/packet_writer.h"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <vector>

#include "flit/transport/full_run.h"

namespace flit::internal {
namespace {

// Encrypting a tail moves it into the packet, so on any device it saves a pass over the bytes.
constexpr uint32_t kSealingGatherThreshold = 1024;

TransportProperties PropertiesFor(TransportProperties device, bool seals) {
  if (!seals) return device;
  device.gather_threshold = kSealingGatherThreshold;
  device.sends_tails_at_once = true;
  return device;
}

bool HasType(const TxPacket& packet, wire::PacketType type) {
  return packet.buffer.data[offsetof(wire::Header, type)] == static_cast<std::byte>(type);
}

// Whether these packets may not be offloaded, and more of them would make a full run.
bool AwaitsFullRun(std::span<const TxPacket> staged, uint32_t tag_bytes) {
  const TxPacket& last = staged.back();
  return (last.options & TxPacket::kAlone) != 0 &&
         (staged.size() + 1) * (last.size + last.tail.size() + tag_bytes) <= kLargestFullRun;
}

// A handler that makes calls before it answers leaves a bare acknowledgement in front of them. Its
// client is waiting for those calls, so they go first. No session's own packets change places.
void PutCallsFirst(std::span<TxPacket> packets) {
  const auto is_call = [](const TxPacket& packet) {
    return HasType(packet, wire::PacketType::kClientData);
  };
  if (HasType(packets[0], wire::PacketType::kServerData) &&
      std::ranges::all_of(packets.subspan(1), is_call)) {
    std::ranges::rotate(packets, packets.begin() + 1);
  }
}

}  // namespace

PacketWriter::PacketWriter(Transport& transport, Environment& clock, uint32_t rail,
                           EndpointStats& stats, bool seals)
    : transport_(transport),
      clock_(clock),
      properties_(PropertiesFor(transport.properties(), seals)),
      rail_(rail),
      stats_(stats) {
  if (seals) unsealed_.reserve(kMaxStaged);
}

void PacketWriter::AddPathProbe(TxPacket& packet, uint32_t size, bool in_run) {
  const auto padding = static_cast<uint16_t>(size - packet.size - sizeof(wire::FrameHeader));
  std::byte* at = packet.buffer.data + packet.size;
  wire::Store(at, wire::FrameHeader{wire::FrameType::kPathProbe, in_run ? wire::kInRun : uint8_t{0},
                                    padding});
  // The buffer still holds an earlier packet, perhaps another peer's.
  std::memset(at + sizeof(wire::FrameHeader), 0, padding);
  packet.size = size;
  packet.options = (packet.options & ~TxPacket::kAlone) | (in_run ? 0 : TxPacket::kAlone);
}

void PacketWriter::Flush() {
  if (staged_ == 0) return;
  if (std::exchange(needs_clock_, false)) {
    const Instant now = clock_.Now();
    Instant arrival = now;
    uint16_t hold = 0;
    for (uint32_t i = 0, staged = staged_; i < staged; ++i) {
      // Most packets answer the same burst, and so have the same hold time.
      if (held_since_[i] != arrival) [[unlikely]] {
        if (held_since_[i] >= now) continue;
        arrival = held_since_[i];
        hold = wire::ToCompact((now - arrival).count());
      }
      wire::Store(packets_[i].buffer.data + offsetof(wire::ServerHeader, hold), hold);
    }
  }
  const bool leads_with_ack = staged_ > 1 && packets_[0].size == sizeof(wire::ServerHeader);
  if (!unsealed_.empty()) [[unlikely]]
    SealStaged();
  if (leads_with_ack) [[unlikely]]
    PutCallsFirst({packets_.data(), staged_});
  transport_.Send({packets_.data(), staged_});
  stats_.packets_sent += staged_;
  sent_ += staged_;
  stats_.tx_bytes_copied += staged_bytes_ - staged_tail_bytes_;
  staged_ = staged_frames_ = staged_bytes_ = staged_tail_bytes_ = 0;
  if (holds_payloads()) Reclaim(false);
  // Refill now, while nothing is waiting, so as not to delay the next packet.
  if (spares_left_ == 0) Refill();
}

void PacketWriter::SealLater(TxPacket& packet, const SharedCipher& cipher) {
  PacketCipher::PrefetchObject(cipher.get());
  unsealed_.emplace_back(&packet, cipher.get());
}

void PacketWriter::SealStaged() {
  for (const auto& [packet, cipher] : unsealed_) cipher->Prefetch();
  for (const auto& [packet, cipher] : unsealed_) {
    const std::span<const std::byte> tail = std::exchange(packet->tail, {});
    packet->buffer.data[offsetof(wire::Header, flags)] |= std::byte{wire::kSealed};
    cipher->Seal({packet->buffer.data, packet->size}, tail);
    packet->size += tail.size() + wire::kTagBytes;
    stats_.tx_bytes_copied += tail.size();
  }
  unsealed_.clear();
  retired_.clear();
}

void PacketWriter::Reclaim(bool force) { ReleaseThrough(sent_ - transport_.Reclaim(force)); }

void PacketWriter::ReturnBuffers() {
  Flush();
  while (spares_left_ != 0) {
    const TxPacket unused{.buffer = spares_[--spares_left_]};
    transport_.Send({&unused, 1});
  }
}

void PacketWriter::KeepPayloadsForEver() {
  static std::mutex mutex;
  static auto& kept = *new std::vector<Block*>;
  const std::lock_guard lock(mutex);
  for (Reclaim(/*force=*/false); !holds_.empty(); holds_.PopFront()) {
    kept.push_back(holds_.front().block);
  }
}

// There are never more spares than free places in `packets_`, so Open need not test for both.
bool PacketWriter::MakeRoom() {
  if (staged_ == kMaxStaged || (staged_bytes_ >= properties_.flush_bytes &&
                                !AwaitsFullRun(std::span(packets_).first(staged_),
                                               unsealed_.empty() ? 0 : wire::kTagBytes))) {
    Flush();
  }
  if (spares_left_ == 0) Refill();
  return spares_left_ != 0;
}

void PacketWriter::Refill() {
  spares_left_ =
      transport_.Acquire(std::span(spares_).first(std::min(kSpares, kMaxStaged - staged_)));
}

void PacketWriter::AddScatteredPayload(TxPacket& packet, const Message& message, uint32_t offset,
                                       uint32_t length) {
  const SharedBuf& prefix = message.prefix();
  if (offset < prefix.size()) {
    const uint32_t from_prefix = std::min<size_t>(length, prefix.size() - offset);
    Copy(packet, {prefix.data() + offset, from_prefix});
    length -= from_prefix;
    offset += from_prefix;
  }
  if (length == 0) return;
  const std::span<const std::byte> bytes(message.body().data() + (offset - prefix.size()), length);
  if (!WorthGathering(message)) return Copy(packet, bytes);
  staged_tail_bytes_ += length;
  Block* block = BufferAccess::BlockOf(message.body());
  packet.tail = bytes;
  packet.tail_memory =
      block->registration == nullptr ? nullptr : block->registration->OnRail(rail_);
  if (holds_.empty() || holds_.back().block != block) {
    Retain(block);
    holds_.PushBack({block});
  }
  holds_.back().last_use = latest();
}

void PacketWriter::ReleaseThrough(DraftId draft) {
  while (!holds_.empty() && holds_.front().last_use <= draft) {
    Release(holds_.front().block);
    holds_.PopFront();
  }
}

}  // namespace flit::internal
