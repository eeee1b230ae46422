// The counts of calls and packets in one part of a run, through Flit or on the bare device.
#pragma once

#include <cstdint>

#include "flit/transport/time.h"

namespace flit::bench {

struct Tally {
  Tally& operator+=(const Tally& other) {
    completed += other.completed;
    failed += other.failed;
    corrupt += other.corrupt;
    unsent += other.unsent;
    retransmits += other.retransmits;
    packets_sent += other.packets_sent;
    packets_received += other.packets_received;
    elapsed += other.elapsed;
    return *this;
  }

  uint64_t completed = 0;  // Calls that got a reply.
  uint64_t failed = 0;     // Calls that got a status.
  uint64_t corrupt = 0;    // Completed calls with a wrong length or wrong contents.
  uint64_t unsent = 0;     // Calls of an open loop that fell due and were never started.
  uint64_t retransmits = 0;
  // These two are counted for Flit only.
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  Duration elapsed = {};
};

}  // namespace flit::bench
