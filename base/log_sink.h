// How an application receives an endpoint's log.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace flit {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };

// Called on the endpoint's thread, at most ten times a second. It must not use the endpoint.
using LogSink = std::function<void(LogLevel, std::string_view)>;

}  // namespace flit
