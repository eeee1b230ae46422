// Builds outgoing packets in device buffers and sends them in bursts.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "flit/base/ring.h"
#include "flit/rpc/link/packet_cipher.h"
#include "flit/rpc/memory/block.h"
#include "flit/rpc/stats.h"
#include "flit/rpc/wire/wire.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// Holds a reference to every payload that the device may still read, so a call can end at any time
// without freeing memory early.
class PacketWriter {
 public:
  // Names a packet, which can be found until it is sent. Zero names none.
  using DraftId = uint64_t;

  PacketWriter(Transport& transport, Environment& clock, uint32_t rail, EndpointStats& stats,
               bool seals);
  PacketWriter(const PacketWriter&) = delete;
  PacketWriter& operator=(const PacketWriter&) = delete;

  // Starts a packet, perhaps after sending the earlier ones. Null while the device is backed up.
  template <typename Header>
  [[gnu::always_inline]] TxPacket* Open(const Route& to, const Header& header) {
    if (staged_ == kMaxStaged || staged_bytes_ >= properties_.flush_bytes) [[unlikely]]
      Flush();
    if (next_spare_ == spare_count_ && !Refill()) [[unlikely]]
      return nullptr;
    TxPacket& packet = packets_[staged_];
    packet.buffer = spares_[next_spare_++];
    packet.size = sizeof(Header);
    packet.tail = {};
    packet.tail_memory = nullptr;
    packet.to = to;
    held_since_[staged_++] = kNever;
    wire::Store(packet.buffer.data, header);
    return &packet;
  }

  // The same for a packet of a session. With a cipher, Flush seals it, so leave room for the tag.
  template <typename Header>
  [[gnu::always_inline]] TxPacket* Open(const Route& to, const Header& header,
                                        const SharedCipher& cipher) {
    TxPacket* packet = Open(to, header);
    if (cipher != nullptr && packet != nullptr) [[unlikely]]
      SealLater(*packet, cipher);
    return packet;
  }

  DraftId latest() const { return sent_ + staged_; }
  TxPacket* Find(DraftId draft) { return draft > sent_ ? &packets_[draft - sent_ - 1] : nullptr; }

  // Has Flush fill in a server packet's hold time, counted from `arrival`.
  void StampHold(DraftId draft, Instant arrival) {
    held_since_[draft - sent_ - 1] = arrival;
    needs_clock_ = true;
  }

  static bool HasRoom(const TxPacket& packet, uint32_t bytes, uint32_t max_packet) {
    return packet.size + bytes <= max_packet && packet.tail.empty();
  }

  // The five Add functions need room in the packet for the whole frame.
  template <typename Fields>
  void AddFrame(TxPacket& packet, wire::FrameType type, const Fields& fields, uint8_t flags = 0,
                std::span<const std::byte> payload = {}) {
    StartFrame(packet, {type, flags}, fields, payload.size());
    Copy(packet, payload);
  }

  // The frame's payload is `length` bytes of `message` from `offset`.
  template <typename Fields>
  [[gnu::always_inline]] void AddPayloadFrame(TxPacket& packet, wire::FrameType type,
                                              const Fields& fields, const Message& message,
                                              uint32_t offset, uint32_t length, uint8_t flags = 0) {
    StartFrame(packet, {type, flags}, fields, length);
    staged_bytes_ += length;
    if (message.prefix().empty() && !WorthGathering(message)) [[likely]] {
      Copy(packet, {message.body().data() + offset, length});
      stats_.tx_bytes_copied += length;
      if (type == wire::FrameType::kCallPiece || type == wire::FrameType::kReplyPiece)
        PrefetchNextPiece(message.body(), offset, length);
    } else {
      AddScatteredPayload(packet, message, offset, length);
    }
  }

  // Returns the payload, for the caller to copy into.
  template <typename Fields>
  std::span<std::byte> AddBlankFrame(TxPacket& packet, wire::FrameType type, const Fields& fields,
                                     uint32_t length) {
    StartFrame(packet, {type}, fields, length);
    staged_bytes_ += length;
    stats_.tx_bytes_copied += length;
    return {packet.buffer.data + std::exchange(packet.size, packet.size + length), length};
  }

  // Adds a payload that is neither copied nor kept alive past Flush. Ask CanGatherUnheld first.
  template <typename Fields>
  void AddUnheldFrame(TxPacket& packet, wire::FrameType type, const Fields& fields,
                      std::span<const std::byte> payload) {
    StartFrame(packet, {type}, fields, payload.size());
    staged_bytes_ += payload.size();
    packet.tail = payload;
  }
  bool CanGatherUnheld(uint32_t length) const {
    return properties_.sends_tails_at_once && length >= properties_.gather_threshold;
  }

  // Pads the packet to `size` with a kPathProbe.
  void AddPathProbe(TxPacket& packet, uint32_t size);

  bool empty() const { return staged_ == 0; }
  uint32_t staged_frames() const { return staged_frames_; }
  void Flush();

  // Reclaim releases the payloads that the device has finished with.
  bool holds_payloads() const { return !holds_.empty(); }
  void Reclaim(bool force);

  // Call before destroying the transport, and ReleasePayloads after.
  void ReturnBuffers();
  void ReleasePayloads() { ReleaseThrough(UINT64_MAX); }
  // Leaks the payloads on purpose, when the device may still read them.
  void KeepPayloadsForEver();

 private:
  static constexpr uint32_t kMaxStaged = 64;
  static constexpr uint32_t kSpares = 16;
  static_assert(kMaxStaged + kSpares <= Transport::kMaxHeldBuffers);

  struct Hold {
    Block* block = nullptr;
    DraftId last_use = 0;
  };

  template <typename Fields>
  void StartFrame(TxPacket& packet, wire::FrameHeader header, const Fields& fields,
                  uint32_t payload) {
    header.length = sizeof(Fields) + payload;
    std::byte* at = packet.buffer.data + packet.size;
    packet.size += wire::kFrameOverhead<Fields>;
    ++staged_frames_;
    wire::Store(at, header);
    wire::Store(at + sizeof(header), fields);
  }

  static void Copy(TxPacket& packet, std::span<const std::byte> bytes) {
    std::byte* at = packet.buffer.data + packet.size;
    packet.size += bytes.size();
    CopyBytes(bytes, at);
  }

  // Judges by the whole body, so that not even the short last piece of a large one is copied.
  bool WorthGathering(const Message& message) const {
    return message.body().size() >= properties_.gather_threshold;
  }

  void SealLater(TxPacket& packet, const SharedCipher& cipher);
  void SealStaged();
  bool Refill();
  void AddScatteredPayload(TxPacket& packet, const Message& message, uint32_t offset,
                           uint32_t length);
  void ReleaseThrough(DraftId draft);

  Transport& transport_;
  Environment& clock_;
  const TransportProperties properties_;
  const uint32_t rail_;
  EndpointStats& stats_;

  uint64_t sent_ = 0;
  uint32_t staged_ = 0;
  uint32_t staged_frames_ = 0;
  uint32_t staged_bytes_ = 0;
  bool needs_clock_ = false;
  uint32_t next_spare_ = 0;
  uint32_t spare_count_ = 0;
  Ring<Hold> holds_;
  // Each cipher is held here, since its session may end before its last packet is sent.
  std::vector<std::pair<TxPacket*, SharedCipher>> unsealed_;
  std::array<TxBuffer, kSpares> spares_;
  std::array<Instant, kMaxStaged> held_since_;
  std::array<TxPacket, kMaxStaged> packets_;
};

}  // namespace flit::internal
