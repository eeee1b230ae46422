// Parses a received packet and checks it once, so that later code sees only well-formed frames.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "flit/rpc/wire/stream_records.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal::wire {

// One frame of a checked packet: its body is long enough for the fields of its type.
struct Frame {
  FrameType type;
  uint8_t flags;
  std::span<const std::byte> body;

  template <typename Fields>
  Fields fields() const {
    return Load<Fields>(body.data());
  }
  template <typename Fields>
  std::span<const std::byte> payload() const {
    return body.subspan(sizeof(Fields));
  }
};

// The minimum length of each frame type. A forbidden type has a length that no frame can reach.
using FrameLengths = std::array<uint32_t, 256>;

constexpr FrameLengths Allow(std::initializer_list<std::pair<FrameType, size_t>> frames) {
  FrameLengths lengths{};
  for (size_t type = 0; type < kFirstSkippableFrame; ++type) lengths[type] = UINT32_MAX;
  for (const auto& [type, length] : frames) lengths[static_cast<size_t>(type)] = length;
  return lengths;
}

inline constexpr FrameLengths kFromClient = Allow({{FrameType::kCall, sizeof(Call)},
                                                   {FrameType::kCallPiece, sizeof(CallPiece)},
                                                   {FrameType::kPull, sizeof(Pull)},
                                                   {FrameType::kProbe, sizeof(CallRef)},
                                                   {FrameType::kDone, sizeof(CallRef)},
                                                   {FrameType::kSettled, sizeof(uint64_t)},
                                                   {FrameType::kOrderPiece, sizeof(OrderPiece)},
                                                   {FrameType::kOrderPull, sizeof(PartRange)},
                                                   {FrameType::kMoved, sizeof(PartRange)},
                                                   {FrameType::kBorrow, sizeof(Borrow)},
                                                   {FrameType::kProof, sizeof(uint64_t)},
                                                   {FrameType::kPathProbe, 0}});
inline constexpr FrameLengths kFromServer = Allow({{FrameType::kReply, sizeof(CallRef)},
                                                   {FrameType::kReplyPiece, sizeof(ReplyPiece)},
                                                   {FrameType::kFailure, sizeof(Failure)},
                                                   {FrameType::kPermit, sizeof(CallRef)},
                                                   {FrameType::kOrder, sizeof(Order)},
                                                   {FrameType::kOrderPiece, sizeof(OrderPiece)},
                                                   {FrameType::kLoan, sizeof(Loan)},
                                                   {FrameType::kStreamPush, sizeof(BatchHead)},
                                                   {FrameType::kContextReply, sizeof(CallRef)},
                                                   {FrameType::kPathProbe, 0}});

[[gnu::always_inline]] inline FrameHeader FrameHeaderAt(const std::byte* at) {
  return {Load<FrameType>(at), Load<uint8_t>(at + offsetof(FrameHeader, flags)),
          Load<uint16_t>(at + offsetof(FrameHeader, length))};
}

// A packet whose header and frames are all well formed. It fits two registers, so pass it by value.
class Packet {
 public:
  class Iterator {
   public:
    explicit Iterator(const std::byte* at) : at_(at) {}
    Frame operator*() const {
      const FrameHeader header = FrameHeaderAt(at_);
      return {header.type, header.flags, {at_ + sizeof(header), header.length}};
    }
    Iterator& operator++() {
      at_ += sizeof(FrameHeader) + FrameHeaderAt(at_).length;
      return *this;
    }
    friend bool operator==(Iterator, Iterator) = default;

   private:
    const std::byte* at_;
  };

  // A kHello or kRefuse of another version parses without frames, so that it can be answered.
  static std::optional<Packet> Parse(std::span<const std::byte> bytes);

  // These two are Parse in two steps, for the types that carry data.
  template <PacketType kType>
  static bool StartsAs(std::span<const std::byte> bytes) {
    return bytes.size() >= sizeof(Header) && bytes.size() <= kLargestPacket &&
           (Load<uint32_t>(bytes.data()) & 0xFF'FFFF) ==
               (kMagic | kVersion << 8 | static_cast<uint32_t>(kType) << 16);
  }
  template <PacketType kType>
  [[gnu::always_inline]] static std::optional<Packet> ParseAs(std::span<const std::byte> bytes) {
    return WithFrames(bytes, HeaderBytes(kType),
                      kType == PacketType::kClientData ? kFromClient : kFromServer);
  }

  // H may be ClientHeader only for kClientData, and ServerHeader only for kServerData.
  template <typename H = Header>
  [[gnu::always_inline]] H header() const {
    return Load<H>(start_);
  }
  size_t size() const { return sizes_ & 0xFFFF'FFFF; }
  Iterator begin() const { return Iterator(start_ + (sizes_ >> 32)); }
  Iterator end() const { return Iterator(start_ + size()); }

  // The kParameters frame, if there is one and its values are in range.
  std::optional<Parameters> FindParameters() const;
  std::optional<Frame> Find(FrameType type) const;
  std::span<const std::byte> BytesBefore(const Frame& frame) const {
    return {start_, frame.body.data() - sizeof(FrameHeader)};
  }

 private:
  Packet(std::span<const std::byte> bytes, size_t header_size)
      : start_(bytes.data()), sizes_(header_size << 32 | bytes.size()) {}

  [[gnu::always_inline]] static std::optional<Packet> WithFrames(std::span<const std::byte> bytes,
                                                                 size_t header_size,
                                                                 const FrameLengths& least) {
    size_t at = header_size;
    for (const size_t last = bytes.size() - sizeof(FrameHeader); at <= last;) {
      const FrameHeader frame = FrameHeaderAt(bytes.data() + at);
      if (frame.length < least[static_cast<size_t>(frame.type)]) return std::nullopt;
      at += sizeof(FrameHeader) + frame.length;
    }
    if (at != bytes.size()) return std::nullopt;
    return Packet(bytes, header_size);
  }

  const std::byte* start_;
  uint64_t sizes_;  // The header's, above the whole packet's. As two members they would be spilled.
};

}  // namespace flit::internal::wire
