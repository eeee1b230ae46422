#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/owned.h"
#include "flit/transport/verbs/survey.h"

namespace flit::internal::verbs {

absl::StatusOr<Owned<ibv_context>> OpenContext(const std::string& device);

// The port as it is now. Makes system calls.
absl::StatusOr<PortInfo> QueryPort(ibv_context* context, uint8_t number);

}  // namespace flit::internal::verbs
