// Finds the threads that fail or lag while the others do not, and ejects them for a while. The
// first health check that one passes after that lets it back in.
#pragma once

#include <cstdint>

#include "flit/rpc/client/client_context.h"
#include "flit/rpc/cluster/membership.h"

namespace flit::internal {

class Outliers {
 public:
  Outliers(const Membership& members, const ClientContext& client)
      : members_(members), client_(client) {}

  // These two return whether a thread was ejected.
  bool OnFailure(ReplicaThread& thread, const absl::Status& status, Instant now);
  // Call every few milliseconds while there are calls.
  bool OnTick(Instant now);

  uint64_t ejections() const { return ejections_; }

 private:
  Duration SlowLimit() const;
  void TimeCall(ReplicaThread& thread, Duration limit, Instant now) const;
  bool EjectIfOthersAreWell(ReplicaThread& thread, const char* why, Instant now);

  const Membership& members_;
  const ClientContext& client_;
  uint64_t ejections_ = 0;
};

}  // namespace flit::internal
