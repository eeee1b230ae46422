// Opens the transports that an endpoint's options name.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/environment.h"
#include "flit/rpc/options.h"
#include "flit/transport/rail_set.h"

namespace flit::internal {

// The devices of one endpoint, and the clock that goes with them.
struct OpenedRails {
  static absl::StatusOr<OpenedRails> Open(const EndpointOptions& options);
  // The same for `count` endpoints, which share each rail's port.
  static absl::StatusOr<std::vector<OpenedRails>> OpenShared(const EndpointOptions& options,
                                                             uint32_t count);

  std::unique_ptr<Environment> environment;
  std::unique_ptr<RailSet> devices;

 private:
  static absl::StatusOr<std::shared_ptr<TransportFactory>> FactoryFor(
      const TransportChoice& choice);
};

}  // namespace flit::internal
