// A port's ARP cache, which also says when to ask again. It holds only addresses that were looked
// up, so no packet can make it grow. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "flit/transport/dpdk/frame.h"
#include "flit/transport/time.h"

namespace flit::internal {

class NeighborTable {
 public:
  struct Answer {
    std::optional<MacAddress> mac;
    bool send_request = false;  // The caller is to broadcast a request now.
    bool overdue = false;       // Requests have gone unanswered for a long time.
  };

  Answer Find(Ipv4Address ip, Instant now);

  // Notes the sender of any ARP packet.
  void Learn(Ipv4Address ip, const MacAddress& mac);

 private:
  struct Entry {
    std::optional<MacAddress> mac;
    // Counts from the first use of `mac`, so that even a caller that seldom asks gets it.
    Instant expiry = kNever;
    Instant first_request;
    Instant next_request;
    Instant last_use;
  };

  std::mutex mutex_;
  std::map<Ipv4Address, Entry> entries_;
};

}  // namespace flit::internal
