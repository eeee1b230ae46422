#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace flit::apps {

// Replaces the contents of `path`. For results that can be made again: it does not sync.
absl::Status WriteFile(const std::string& path, std::string_view contents);

}  // namespace flit::apps
