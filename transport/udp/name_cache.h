#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/transport/time.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal {

// Looks up host names on threads of their own, and remembers the answers briefly: long enough for
// a burst of connects to share one, but not so long that a reconnect misses a host's move.
// Destroying it does not wait for lookups that are under way.
class NameCache {
 public:
  // Returns nullopt while the answer is on its way. Never blocks.
  std::optional<absl::StatusOr<HostAddresses>> Find(const std::string& host, Instant now);

 private:
  struct Lookup;
  struct Entry {
    std::shared_ptr<Lookup> lookup;
    Instant expiry;
    bool delivered = false;
  };

  absl::Status Start(const std::string& host, Instant now);

  std::map<std::string, Entry> entries_;
};

}  // namespace flit::internal
