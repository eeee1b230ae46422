// Finds out whether a device has memory windows of type 2 that work.
#pragma once

#include <memory>

#include "flit/transport/verbs/device/device.h"

namespace flit::internal::verbs {

// Sets has_windows(). It may block for two seconds.
void ProbeWindows(const std::shared_ptr<Device>& device);

}  // namespace flit::internal::verbs
