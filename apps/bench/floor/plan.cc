#include "flit/apps/bench/floor/plan.h"

#include <algorithm>
#include <cmath>

namespace flit::bench {
namespace {

// The calls in each packet, if the window is cut into about as many packets as Flit used.
size_t CallsPerPacket(uint64_t window, double measured) {
  const double packets = std::round(static_cast<double>(window) / std::max(measured, 1.0));
  return static_cast<size_t>(std::ceil(static_cast<double>(window) / std::max(packets, 1.0)));
}

}  // namespace

bool FloorPlan::FitsIn(const LinkLimits& limits) const {
  return traffic <= Traffic::kResponse && window_pieces != 0 && pieces_per_packet != 0 &&
         (piece_bytes != 0 || message_bytes == 0) &&
         kPieceOverheadBytes + piece_bytes <= limits.packet_bytes;
}

FloorPlan PlanFloor(const Workload& workload, size_t packet_bytes, double calls_per_packet,
                    const LinkLimits& limits) {
  packet_bytes = std::clamp(packet_bytes, kPieceOverheadBytes + 1, limits.packet_bytes);
  FloorPlan plan = {.traffic = workload.traffic,
                    .message_bytes = static_cast<uint32_t>(workload.size),
                    .piece_bytes = static_cast<uint32_t>(
                        std::min(workload.size, packet_bytes - kPieceOverheadBytes)),
                    .verify = workload.verify};

  const size_t frame_bytes = kClientFrameBytes + plan.piece_bytes;
  if (workload.traffic == Traffic::kEcho) {
    plan.pieces_per_packet =
        static_cast<uint32_t>(std::min(CallsPerPacket(workload.window, calls_per_packet),
                                       (packet_bytes - kClientHeaderBytes) / frame_bytes));
  }
  const size_t full_packet = kClientHeaderBytes + plan.pieces_per_packet * frame_bytes;
  const size_t packets =
      std::max<size_t>(std::min(limits.window_packets, limits.window_bytes / full_packet), 1);
  plan.window_pieces = static_cast<uint32_t>(
      std::min(workload.window * plan.pieces_per_message(), packets * plan.pieces_per_packet));
  return plan;
}

}  // namespace flit::bench
