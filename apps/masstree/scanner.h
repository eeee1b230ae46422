// The client's side of a scan.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "flit/apps/masstree/wire.h"
#include "flit/rpc/session.h"

namespace flit::masstree {

// Implements Client::Scan. The scan ends with CANCELLED if the session is destroyed.
void StartScan(std::weak_ptr<Session> session, std::optional<Duration> timeout, ScanRequest request,
               Function<bool(std::span<const Pair>)> read, Function<void(absl::Status)> done);

}  // namespace flit::masstree
