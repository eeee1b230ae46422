#include "flit/rpc/runtime/context.h"

#include <algorithm>

namespace flit::internal {
namespace {

static_assert(kMostRails == wire::kRails);

uint32_t LargestCommonPacket(const RailSet& devices) {
  uint32_t largest = wire::kLargestPacket;
  for (size_t rail = 0; rail < devices.size(); ++rail) {
    largest = std::min(largest, devices[rail].properties().max_packet);
  }
  return largest;
}

}  // namespace

Context::Context(const EndpointOptions& endpoint_options, RailSet& devices,
                 RegistrationCache& registered, BufferPool& buffers)
    : options(endpoint_options),
      transport(devices[0]),
      max_packet(LargestCommonPacket(devices)),
      crypto(options.keys ? options.keys.source_->ForEndpoint() : nullptr),
      tag_bytes(options.keys ? wire::kTagBytes : 0),
      pool(buffers),
      registrations(registered),
      log(options.log),
      secrets(transport.DrawSecret()),
      rdma(options, stats, log),
      first_rail(0, transport, options, stats) {
  has_rdma = first_rail.has_rdma;
  for (uint32_t index = 1; index < devices.size(); ++index) {
    further_rails.push_back(std::make_unique<Rail>(index, devices[index], options, stats));
    has_rdma |= further_rails.back()->has_rdma;
  }
}

}  // namespace flit::internal
