// All the rails of one endpoint.
#pragma once

#include <memory>
#include <vector>

#include "flit/rpc/link/rail.h"
#include "flit/transport/rail_set.h"

namespace flit::internal {

// Most endpoints have one rail, so the first is held in place.
struct Rails {
  Rails(RailSet& devices, Environment& clock, const EndpointOptions& options, EndpointStats& stats)
      : first(0, devices[0], clock, options, stats) {
    for (uint32_t index = 1; index < devices.size(); ++index) {
      further.push_back(std::make_unique<Rail>(index, devices[index], clock, options, stats));
    }
  }

  // The rail on which a session reaches the `address`th of its addresses.
  Rail& For(size_t address) {
    const size_t index = address % (further.size() + 1);
    return index == 0 ? first : *further[index - 1];
  }

  template <typename Visit>
  void ForEach(Visit visit) {
    visit(first);
    for (const std::unique_ptr<Rail>& rail : further) visit(*rail);
  }

  std::vector<std::unique_ptr<Rail>> further;
  Rail first;
};

static_assert(kMostRails == wire::kRails);

}  // namespace flit::internal
