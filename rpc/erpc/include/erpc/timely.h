// A session's congestion control, from Rpc::get_timely. Valid until the session is destroyed.
// Sessions to one peer share what it shows and sets.
#pragma once

#include <stddef.h>

#include <string>
#include <vector>

namespace erpc {

namespace internal {
struct ClientSession;
}

class Timely {
 public:
  // In bytes a second. Reading gives the pacing rate, at most the link's. Assigning sets a cap.
  class Rate {
   public:
    operator double() const;
    Rate& operator=(double bytes_per_s);

   private:
    friend class Timely;

    internal::ClientSession* session_;
  };

  explicit Timely(internal::ClientSession* session) { rate_.session_ = session; }

  double get_rate_gbps() const { return rate_ * 8 / 1e9; }

  // Flit keeps no distribution: every percentile is the smoothed round trip, in microseconds, and
  // there is nothing to reset.
  double get_rtt_perc(double fraction) const;
  void reset_rtt_stats() {}

  union {
    Rate rate_;
    Rate rate;
  };
};

// Flit never makes one. It exists so that code behind a null check of Rpc::get_wheel compiles.
struct TimingWheel {
  struct Record {
    std::string to_string(size_t, double) const { return {}; }
  };

  std::vector<Record> record_vec_;
};

}  // namespace erpc
