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

  // These two return whether a thread was ejected or let back in.
  bool OnFailure(ReplicaThread& thread, const absl::Status& status, Instant now);
  // Call every few milliseconds while there are calls.
  bool OnTick(Instant now);

  uint64_t ejections() const { return ejections_; }

 private:
  Duration SlowLimit() const;
  void TimeCall(ReplicaThread& thread, Duration limit, Instant now) const;
  // How the threads that take calls are doing, apart from one replica's.
  struct Others {
    RecentShare failing;
    RecentShare lagging;
    bool one_is_well = false;
    bool can_spare_one = false;

    bool are_failing() const { return failing.bad > failing.all / 10; }
  };
  Others OthersThan(const Replica* replica) const;
  bool Eject(ReplicaThread& thread, const Others& others, bool seems_overloaded, const char* why,
             Instant now);
  bool ReadmitIfAllAreOverloaded(Instant now);

  const Membership& members_;
  const ClientContext& client_;
  uint64_t ejections_ = 0;
  Instant all_overloaded_until_{};
};

}  // namespace flit::internal
