// Looks up host names without waiting for a server, and remembers the answers briefly: long enough
// for a burst of connects to share one, but not so long that a reconnect misses a host's move.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "flit/transport/names/name_query.h"
#include "flit/transport/time.h"

namespace flit::internal {

// Starting a look-up reads the resolver's files. An abandoned one keeps its sockets until the next.
class NameCache {
 public:
  explicit NameCache(NameServers servers = {}) : servers_(std::move(servers)) {}

  // Returns nullopt until the answer has come. Ask again soon: only that moves the look-up along.
  std::optional<NameAnswer> Find(const std::string& host, Instant now);

 private:
  struct Entry {
    std::unique_ptr<NameQuery> query;
    Instant expiry;
    bool delivered = false;  // Find() has returned the answer.
  };

  void Start(const std::string& host, Instant now);

  const NameServers servers_;
  std::map<std::string, Entry> entries_;
};

}  // namespace flit::internal
