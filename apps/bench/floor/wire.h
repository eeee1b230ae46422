// The format of the floor's packets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/plan.h"

namespace flit::bench {

enum class PacketKind : uint16_t {
  kHello,  // Client to server, and back: both ends are in the slice.
  kStop,
  kEcho,   // `frames` pieces to send back, or sent back. `number` is the client's attempt.
  kPiece,  // Piece `number` of a stream.
  kAck,    // Every piece before `number` has arrived.
};

// The start of every packet of the floor.
struct PacketHeader {
  uint32_t slice;
  PacketKind kind;
  uint16_t frames;
  uint64_t number;
};

// The start of each frame of a kEcho packet: which part of a message follows.
struct FrameHeader {
  uint32_t offset;
  uint32_t length;
};

// Null for anything but a packet of this slice.
inline std::optional<PacketHeader> ReadHeader(Link::Packet packet, uint32_t slice) {
  if (packet.size() < kClientHeaderBytes) return std::nullopt;
  PacketHeader header;
  std::memcpy(&header, packet.data(), sizeof(header));
  if (header.slice != slice) return std::nullopt;
  return header;
}

// Stages `bytes`, starting with `header`, and then `tail`. Returns the start of the packet.
inline std::byte* StagePacket(Link& link, const PacketHeader& header, size_t bytes,
                              Link::Packet tail = {}) {
  std::byte* const packet = link.Stage(bytes, tail);
  std::memcpy(packet, &header, sizeof(header));
  return packet;
}

inline void SendBareHeader(Link& link, const PacketHeader& header, size_t bytes) {
  StagePacket(link, header, bytes);
  link.Flush();
}

}  // namespace flit::bench
