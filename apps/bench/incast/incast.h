// Simulates many senders that share one link, in virtual time.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/harness/histogram.h"
#include "flit/transport/time.h"

namespace flit::bench {

struct IncastOptions {
  uint64_t senders = 20;
  bool congestion_control = true;
  bool dumbbell = false;  // Each sender has its own receiver, behind one shared link.
  bool replies = false;   // The senders are servers, and the data is their replies.
  uint64_t call_bytes = 8 << 20;
  uint64_t link_gbps = 25;
  Duration base_rtt = std::chrono::microseconds(6);
  uint64_t packet_bytes = 4096;
  uint64_t buffer_bytes = 12'000'000;
  uint64_t mark_above_bytes = 0;  // Zero: the switches do not mark.
  double loss = 0;
  Duration jitter = {};  // The most by which a packet is late, in each direction.
  Duration duration = std::chrono::milliseconds(300);  // The first third is warm-up.
};

struct IncastResult {
  struct Sample {
    Duration time;
    uint64_t queued_bytes;
    std::vector<double> gbps;  // Of the first few senders, since the previous sample.
  };

  // After warm-up.
  double link_utilization = 0;
  double goodput_gbps = 0;
  double fairness = 0;
  apps::Histogram rtts;
  // Over the whole run.
  uint64_t drops = 0;
  uint64_t marks = 0;
  uint64_t retransmits = 0;
  uint64_t completed = 0;
  uint64_t failed = 0;
  absl::Status first_failure;
  std::vector<Sample> trace;
};

// Has every sender keep one call in flight on a simulated network. `watch` is told what fraction of
// the run is done, and can end it with an error.
absl::StatusOr<IncastResult> SimulateIncast(const IncastOptions& options,
                                            const std::function<absl::Status(double)>& watch);

// 1 if all shares are equal, down to 1/n if one has everything.
double JainIndex(const std::vector<double>& shares);

}  // namespace flit::bench
