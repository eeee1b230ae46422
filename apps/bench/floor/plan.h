// Plans the floor's traffic so that its packets match those that Flit sent.
#pragma once

#include <cstddef>
#include <cstdint>

#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/workload/workload.h"

namespace flit::bench {

// The floor's packets are padded to the sizes of Flit's.
inline constexpr size_t kClientHeaderBytes = 32;
inline constexpr size_t kClientFrameBytes = 20;
inline constexpr size_t kServerHeaderBytes = 40;
inline constexpr size_t kServerFrameBytes = 12;
// Before the payload of a packet with one frame, in either direction.
inline constexpr size_t kPieceOverheadBytes = kClientHeaderBytes + kClientFrameBytes;
static_assert(kPieceOverheadBytes == kServerHeaderBytes + kServerFrameBytes);

// What both ends do in one slice of the floor. A message is cut into pieces if it exceeds a packet.
struct FloorPlan {
  uint64_t pieces_per_message() const {
    return message_bytes <= piece_bytes ? 1 : (message_bytes + piece_bytes - 1) / piece_bytes;
  }

  // Whether a server can follow it on a link with these limits.
  bool FitsIn(const LinkLimits& limits) const;

  uint32_t slice = 0;  // Tells this slice's packets from late ones.
  Traffic traffic = Traffic::kEcho;
  uint32_t message_bytes = 0;
  uint32_t piece_bytes = 0;  // A message's last piece may be shorter.
  uint32_t pieces_per_packet = 1;
  uint32_t window_pieces = 1;
  uint16_t verify = 0;
  uint16_t shares_cpu = 0;  // An end with nothing to do must yield to the other.
};

// Plans the same traffic as Flit sent for `workload`: packets of up to `packet_bytes`, which held
// `calls_per_packet` on average. `limits` must hold for both ends.
FloorPlan PlanFloor(const Workload& workload, size_t packet_bytes, double calls_per_packet,
                    const LinkLimits& limits);

}  // namespace flit::bench
