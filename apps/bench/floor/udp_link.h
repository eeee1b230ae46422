// A connected kernel socket, with sendmmsg, recvmmsg, and GSO and GRO where the kernel has them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"

namespace flit::bench {

// Binds a free port, which it stores in `port`. The link's peer is whoever sends to it first.
absl::StatusOr<std::unique_ptr<Link>> ListenUdpLink(const std::string& host, uint16_t& port);

absl::StatusOr<std::unique_ptr<Link>> ConnectUdpLink(const std::string& host, uint16_t port);

}  // namespace flit::bench
