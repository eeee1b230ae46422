#include "flit/transport/dpdk/neighbor_table.h"

#include <algorithm>

namespace flit::internal {
namespace {

// Only connecting uses the table, so a short lifetime is cheap, and lets a reconnect find a new
// host.
constexpr Duration kLifetime = std::chrono::seconds(1);
constexpr Duration kPatience = std::chrono::seconds(2);
constexpr Duration kMinRetry = std::chrono::milliseconds(1);
constexpr Duration kMaxRetry = std::chrono::milliseconds(200);
constexpr Duration kUnusedLifetime = std::chrono::minutes(1);

}  // namespace

NeighborTable::Answer NeighborTable::Find(Ipv4Address ip, Instant now) {
  const std::lock_guard lock(mutex_);
  if (!entries_.contains(ip)) {
    std::erase_if(entries_,
                  [now](const auto& item) { return now - item.second.last_use > kUnusedLifetime; });
  }
  const auto [position, added] = entries_.try_emplace(ip);
  Entry& entry = position->second;
  if (added || now >= entry.expiry) entry = {.first_request = now, .next_request = now};
  entry.last_use = now;

  if (entry.mac) {
    entry.expiry = std::min(entry.expiry, now + kLifetime);
    return {.mac = entry.mac};
  }
  const Duration waited = now - entry.first_request;
  const bool due = now >= entry.next_request;
  if (due) entry.next_request = now + std::clamp(waited / 2, kMinRetry, kMaxRetry);
  return {.send_request = due, .overdue = waited >= kPatience};
}

void NeighborTable::Learn(Ipv4Address ip, const MacAddress& mac) {
  const bool multicast = (mac[0] & 1) != 0;
  if (multicast) return;
  const std::lock_guard lock(mutex_);
  if (auto found = entries_.find(ip); found != entries_.end()) found->second.mac = mac;
}

}  // namespace flit::internal
