// An eRPC URI: the host and port of a process's management port.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace erpc::internal {

struct Uri {
  // Accepts "host:port" and "[IPv6]:port".
  static std::optional<Uri> Parse(std::string_view text);

  std::string ToString() const { return host + ":" + std::to_string(port); }

  std::string host;  // An IPv6 address keeps its brackets.
  uint16_t port = 0;
};

}  // namespace erpc::internal
