#include "flit/rpc/server/server_transfers.h"

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

constexpr Duration kSeveralPings = std::chrono::seconds(1);

}  // namespace

Duration ServerTransfers::tick() const {
  return std::min(server_.options.peer_timeout, server_.options.session_lease) / 4;
}

void ServerTransfers::Watch(Instant now) {
  if (due() == kNever) server_.timers.WakeBy(*this, now + tick());
}

// A request that waits for memory holds none, and cannot be expected to move.
bool ServerTransfers::HoldsMemory() {
  for (const ServerCall* call = arriving_.front(); call != nullptr; call = arriving_.After(*call)) {
    if (call->transfer->held()) return true;
  }
  return !parts_.orders().empty();
}

void ServerTransfers::OnTimer(Instant now) {
  const bool parts_moved = parts_.TakeProgress();
  const bool moved = std::exchange(progressed_, false) || parts_moved;
  stalled_for_ = !moved && HoldsMemory() ? stalled_for_ + tick() : Duration::zero();
  // A client that waits for memory keeps sending pings. A dead one must not keep its place.
  const uint64_t heard = answers_.lead().largest_received();
  const bool is_silent = std::exchange(last_heard_, heard) == heard && !parts_moved;
  silent_for_ = is_silent ? silent_for_ + tick() : Duration::zero();
  const Duration timeout = server_.options.peer_timeout;
  if (stalled_for_ >= timeout || silent_for_ >= std::max(timeout, kSeveralPings)) {
    stalled_for_ = silent_for_ = {};
    server_.log.Write(LogLevel::kInfo, "gave up stalled transfers with " + owner_.peer().address,
                      now);
    parts_.orders().FailAll(
        absl::AbortedError("the bulk transfer stalled, and the server gave it up"));
    while (const ServerCall* call = arriving_.back()) owner_.GiveUp(*call);
  }
  if (!arriving_.empty() || !parts_.orders().empty()) Watch(now);
}

}  // namespace flit::internal
