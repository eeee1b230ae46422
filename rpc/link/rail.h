// A rail: what an endpoint keeps for each of its transports. Rails share nothing, so one that is
// backed up or stuck holds up no other.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "flit/cc/credit_budget.h"
#include "flit/cc/rate_control.h"
#include "flit/rpc/link/packet_writer.h"
#include "flit/rpc/options.h"
#include "flit/transport/near_paths.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// An endpoint with keys never uses RDMA, since the device would move the bytes unencrypted.
inline bool UsesRdma(const EndpointOptions& options, const TransportProperties& device) {
  return device.rdma && options.rdma.enabled && !options.keys;
}

struct Rail {
  Rail(uint32_t rail_index, Transport& device, Environment& environment,
       const EndpointOptions& options, EndpointStats& stats);

  // The bytes that each inbound RDMA transfer may have in flight: four chunks, or fewer if all such
  // transfers together would have more than sixteen.
  uint32_t RdmaPace() const {
    return std::clamp(16 * rdma_chunk / std::max(rdma_arrivals, 1U), rdma_chunk / 4,
                      4 * rdma_chunk);
  }

  // The bytes of reply that a call may get without a pull. All the endpoint's `awaited_calls` may
  // be answered at the same moment, so they divide the receive budget.
  uint16_t ReplyGrant(uint32_t awaited_calls) const {
    constexpr uint32_t kAlwaysOneRoundTrip = 512;
    return std::clamp<uint32_t>(credits.total() / std::max(awaited_calls, 1U), kAlwaysOneRoundTrip,
                                UINT16_MAX);
  }

  bool IsNear(const Route& route) const { return near != nullptr && near->IsNear(route); }
  bool IsClosed(const Route& route) const { return near != nullptr && near->IsClosed(route); }

  void OnPiece() {
    if (!std::exchange(has_had_pieces, true)) transport.ExpectPieces();
  }

  const uint32_t index;
  Transport& transport;
  NearPaths* const near;  // Null without shared memory.
  Environment& clock;
  const TransportProperties properties;
  const Shortcuts shortcuts;
  const uint32_t frames_per_packet;
  const bool controls_congestion;
  const Duration check_after_idle;
  const uint32_t tag_bytes;  // What sealing adds to a packet. Zero without keys.
  cc::RateParameters rate_parameters;
  const bool has_rdma;
  const uint32_t rdma_chunk;
  uint32_t rdma_arrivals = 0;
  bool has_unoffloaded_stream = false;  // Such a packet has just come, and more are to follow.
  bool has_had_pieces = false;
  uint8_t server_flags = 0;  // For the header of every server packet.
  cc::CreditBudget credits;  // Shared by requests that come in and by replies that are pulled.
  PacketWriter writer;
};

// The TxPacket options of a session's data packets.
inline uint8_t SendOptions(uint64_t features, bool avoids_offload) {
  return ((features & wire::kUsesEcn) != 0 ? TxPacket::kEcnCapable : 0) |
         (avoids_offload ? TxPacket::kAlone : 0);
}

// When a burst of packets came, and on which rail.
struct BurstTime {
  Instant now;
  // The burst arrived no earlier than this. Since then, it may have been waiting for this host
  // rather than crossing the network.
  Instant earliest;
  Rail* rail = nullptr;
};

}  // namespace flit::internal
