// The methods of `flit-bench stream-server`.
#pragma once

#include <cstdint>

#include "flit/rpc/call.h"

namespace flit::bench::stream {

// Calls.
inline constexpr MethodId kTake = 600;  // Replies with nothing.
inline constexpr MethodId kGive = 601;  // Takes a uint64_t, and replies with that many bytes.
// Takes a uint64_t, and after kPause writes that many bytes to the latest kIdle stream. They
// start with the time of the write, and are at least that long.
inline constexpr MethodId kPush = 602;
inline constexpr MethodId kUsage = 603;  // Replies with a Usage.
inline constexpr MethodId kTime = 604;   // Replies with the time, as an int64_t of nanoseconds.

// Streams.
// For each empty message, writes how many others it has read, as a uint64_t.
inline constexpr MethodId kTakeMany = 610;
// For each Batch, writes its messages.
inline constexpr MethodId kGiveMany = 611;
// Waits for its client's end.
inline constexpr MethodId kIdle = 612;

// Long enough for a session to come to rest, and too short for an endpoint to fall asleep.
inline constexpr Duration kPause = std::chrono::microseconds(50);
inline constexpr uint64_t kLargestMessage = 32 << 20;

struct Batch {
  uint64_t size;
  uint64_t count;
};

struct Usage {
  uint64_t resident_bytes;
  uint64_t streams;
};

}  // namespace flit::bench::stream
