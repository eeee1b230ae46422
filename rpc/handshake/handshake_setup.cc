#include "flit/rpc/handshake/handshake_setup.h"

#include <algorithm>

namespace flit::internal {
namespace {

wire::Parameters OwnParameters(const EndpointOptions& options, Rails& rails) {
  wire::Parameters own = {.features = wire::kProvesAddress | wire::kSaysFarewell |
                                      wire::kSharesPort | wire::kUsesContext |
                                      (options.keys ? wire::kUsesKeys : 0),
                          .window = options.limits.window,
                          .max_message = static_cast<uint32_t>(options.limits.max_message_bytes),
                          .max_packet = wire::kLargestPacket};
  if (options.congestion.enabled && options.congestion.ecn) own.features |= wire::kUsesEcn;
  if (rails.first.near != nullptr) own.features |= wire::kSharesMemory;
  rails.ForEach([&](const Rail& rail) {
    own.features |= rail.has_rdma ? wire::kUsesRdma : 0;
    own.max_packet = std::min(own.max_packet, rail.properties.max_packet);
  });
  return own;
}

}  // namespace

HandshakeSetup::HandshakeSetup(const EndpointOptions& options, Rails& rails,
                               Environment& environment, std::optional<uint8_t> thread)
    : secrets(environment.DrawSecret()),
      crypto(options.keys ? options.keys.source_->ForEndpoint() : nullptr),
      own(OwnParameters(options, rails)),
      thread_on_shared_port(thread) {}

}  // namespace flit::internal
