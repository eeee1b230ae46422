// Lets one acknowledgement cover several large packets, or a stream of small ones, where each
// costs its receiver a system call. The acknowledgement waits in the PacketWriter, and each further
// packet brings it up to date.
#pragma once

#include <cstddef>

#include "flit/rpc/link/rail.h"

namespace flit::internal {

class AckDelay {
 public:
  // The most packets to handle at a time. With those that may wait, that is well under the 64 that
  // an acknowledgement covers.
  static constexpr size_t kMostPackets = 32;

  // Call after handling some packets of the rail.
  void OnPackets(Rail& rail, size_t packets, size_t bytes, const BurstTime& time) {
    if (bytes < rail.properties.flush_bytes && !rail.has_unoffloaded_stream) [[likely]]
      return End();
    rail.has_unoffloaded_stream = false;
    packets_ += packets;
    bytes_ += bytes;
    const bool may_wait = bytes_ < rail.properties.bytes_per_ack && packets_ < kMostPackets / 2 &&
                          time.now - time.earliest < kLongestPollGap;
    until_ = may_wait ? time.now + kLongestDelay : Instant{};
  }
  void End() { *this = {}; }

  // Whether all that the writer holds may wait.
  bool Holds(const PacketWriter& writer, Instant now) const {
    return now < until_ && writer.staged_frames() == 0;
  }

 private:
  // If no further packet comes in this time, the sender must be waiting for something.
  static constexpr Duration kLongestDelay = std::chrono::microseconds(40);

  // A thread that polls less often than this would hold the acknowledgement for as long again.
  static constexpr Duration kLongestPollGap = std::chrono::microseconds(250);

  Instant until_{};
  size_t packets_ = 0;
  size_t bytes_ = 0;
};

}  // namespace flit::internal
