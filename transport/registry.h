// The process-wide table of transports by name. Thread-safe.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// Gives ALREADY_EXISTS if the name is taken.
absl::Status RegisterTransport(std::string_view name, std::shared_ptr<TransportFactory> factory);

// Gives the error that RegisterTransport() would, for a caller with costly work to do before that.
absl::Status CheckTransportName(std::string_view name);

// An unknown name gives NOT_FOUND. For one of Flit's own, the error says what to link and call.
absl::StatusOr<std::shared_ptr<TransportFactory>> FindTransport(std::string_view name);

}  // namespace flit::internal
