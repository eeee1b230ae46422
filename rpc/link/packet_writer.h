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
    TxPacket* packet = OpenBlank(to, sizeof(Header), kNever, /*options=*/0);
    if (packet != nullptr) wire::Store(packet->buffer.data, header);
    return packet;
  }

  // The same for a packet of a session. With a cipher, Flush seals it, so leave room for the tag.
  template <typename Header>
  TxPacket* Open(const Route& to, const Header& header, const SharedCipher& cipher) {
    TxPacket* packet = OpenBlank(to, sizeof(Header), kNever, cipher, /*options=*/0);
    if (packet != nullptr) wire::Store(packet->buffer.data, header);
    return packet;
  }

  // The same, but the caller writes the header. For a server packet, Flush fills in the hold time,
  // counted from `arrival`. For any other, `arrival` is kNever. `options` are a TxPacket's.
  [[gnu::always_inline]] TxPacket* OpenBlank(const Route& to, uint32_t header_bytes,
                                             Instant arrival, const SharedCipher& cipher,
                                             uint8_t options) {
    TxPacket* packet = OpenBlank(to, header_bytes, arrival, options);
    if (cipher != nullptr && packet != nullptr) [[unlikely]]
      SealLater(*packet, cipher);
    return packet;
  }

  // Call when a link stops using this writer, since its last packets may have yet to be sealed.
  void Retire(const SharedCipher& cipher) {
    if (!unsealed_.empty()) retired_.push_back(cipher);
  }

  DraftId latest() const { return sent_ + staged_; }
  TxPacket* Find(DraftId draft) { return draft > sent_ ? &packets_[draft - sent_ - 1] : nullptr; }

  // Changes the `arrival` of a server packet.
  void RestampHold(DraftId draft, Instant arrival) { held_since_[draft - sent_ - 1] = arrival; }

  static bool HasRoom(const TxPacket& packet, uint32_t bytes, uint32_t max_packet) {
    return Usually(packet.size + bytes <= max_packet) && Usually(packet.tail.empty());
  }

  // Writes a frame at `at`, and returns its end. Call CountWritten afterwards.
  template <typename Fields>
  [[gnu::always_inline]] static std::byte* WriteFrame(std::byte* at, wire::FrameType type,
                                                      const Fields& fields,
                                                      std::span<const std::byte> payload) {
    const size_t length = sizeof(Fields) + payload.size();
    wire::Store(at, static_cast<uint16_t>(type));  // And no flags.
    wire::Store(at + offsetof(wire::FrameHeader, length), static_cast<uint16_t>(length));
    wire::Store(at + sizeof(wire::FrameHeader), fields);
    CopyBytes(payload, at + wire::kFrameOverhead<Fields>);
    return at + sizeof(wire::FrameHeader) + length;
  }
  void CountWritten(uint32_t frames, uint32_t payload_bytes) {
    staged_frames_ += frames;
    staged_bytes_ += payload_bytes;
  }
  // A body of this size or more is sent from where it lies.
  uint32_t gather_threshold() const { return properties_.gather_threshold; }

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
    return {packet.buffer.data + std::exchange(packet.size, packet.size + length), length};
  }

  // Adds a payload that is neither copied nor kept alive past Flush. Ask CanGatherUnheld first.
  template <typename Fields>
  void AddUnheldFrame(TxPacket& packet, wire::FrameType type, const Fields& fields,
                      std::span<const std::byte> payload) {
    StartFrame(packet, {type}, fields, payload.size());
    staged_bytes_ += payload.size();
    staged_tail_bytes_ += payload.size();
    packet.tail = payload;
    packet.tail_memory = nullptr;
  }
  bool CanGatherUnheld(uint32_t length) const {
    return properties_.sends_tails_at_once && length >= properties_.gather_threshold;
  }

  // Pads the packet to `size` with a kPathProbe. Unless it is `in_run`, it travels alone: a run can
  // pass whole over a link that is too small for each of its packets.
  void AddPathProbe(TxPacket& packet, uint32_t size, bool in_run);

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

  [[gnu::always_inline]] TxPacket* OpenBlank(const Route& to, uint32_t header_bytes,
                                             Instant arrival, uint8_t options) {
    if ((Seldom(spares_left_ == 0) || Seldom(staged_bytes_ >= properties_.flush_bytes)) &&
        !MakeRoom())
      return nullptr;
    const uint32_t index = staged_++;
    TxPacket& packet = packets_[index];
    packet.buffer = spares_[--spares_left_];
    packet.size = header_bytes;
    packet.options = options;
    packet.tail = {};
    packet.to = to;
    held_since_[index] = arrival;
    if (header_bytes == sizeof(wire::ServerHeader)) needs_clock_ = true;
    return &packet;
  }

  template <typename Fields>
  void StartFrame(TxPacket& packet, wire::FrameHeader header, const Fields& fields,
                  uint32_t payload) {
    header.length = sizeof(Fields) + payload;
    std::byte* at = packet.buffer.data + packet.size;
    packet.size += wire::kFrameOverhead<Fields>;
    ++staged_frames_;
    if (header.type == wire::FrameType::kCallPiece || header.type == wire::FrameType::kReplyPiece ||
        header.type == wire::FrameType::kOrderPiece) {
      packet.options |= TxPacket::kHasPiece;
    }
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
  bool MakeRoom();
  void Refill();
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
  uint32_t staged_bytes_ = 0;       // Of payload.
  uint32_t staged_tail_bytes_ = 0;  // Those of them that have not been copied.
  bool needs_clock_ = false;
  uint32_t spares_left_ = 0;
  Ring<Hold> holds_;
  std::vector<std::pair<TxPacket*, PacketCipher*>> unsealed_;
  std::vector<SharedCipher> retired_;
  std::array<TxBuffer, kSpares> spares_;  // The next to be used is last.
  std::array<Instant, kMaxStaged> held_since_;
  std::array<TxPacket, kMaxStaged> packets_;
};

}  // namespace flit::internal
