// The methods of flit-bench's servers, and their messages.
#pragma once

#include <cstdint>

#include "flit/apps/bench/workload/verbs_end.h"
#include "flit/apps/bench/workload/workload.h"
#include "flit/rpc/call.h"

namespace flit::bench {

inline constexpr uint16_t kDefaultPort = 31850;

// The most calls that a session can have in flight.
inline constexpr uint32_t kLargestSessionWindow = 16'384;

// The most that `sessions` opens.
inline constexpr uint32_t kMostIdleSessions = 1'000'000;

// Up to this size a payload is copied into a buffer of its own for each call, as an application
// would build it. Larger ones are shared.
inline constexpr size_t kLargestCopiedPayload = 1024;

// Benchmark calls, which count as handler runs.

inline constexpr MethodId kEcho = 1;  // Replies with the request.
inline constexpr MethodId kSink = 2;  // Replies with nothing.
// Replies with a SinkReceipt.
inline constexpr MethodId kCheckedSink = 3;
// Each takes a SourceRequest. Only the second fills its reply for that call.
inline constexpr MethodId kSource = 4;
inline constexpr MethodId kFilledSource = 5;
// The same four for a payload behind a bulk handle, in the same order.
inline constexpr MethodId kBulkSink = 6;
inline constexpr MethodId kCheckedBulkSink = 7;
inline constexpr MethodId kBulkSource = 8;
inline constexpr MethodId kFilledBulkSource = 9;

struct SinkReceipt {
  uint64_t size;
  uint64_t matches_key;
  uint64_t key;  // As much of it as the payload had room for.
};

struct SourceRequest {
  uint64_t size;
  uint64_t call;
};

// Control calls, which do not count as handler runs.

// Takes a VerbsEnd, which only verbs reads, and replies with a FloorOffer.
inline constexpr MethodId kOpenFloor = 100;
// Takes a FloorPlan, and replies with a FloorOutcome once the slice is over.
inline constexpr MethodId kServeFloor = 101;
// Only `factors-server` has these two.
inline constexpr MethodId kNextSlice = 200;
inline constexpr MethodId kSlow = 201;  // Takes 10 ms, on the dispatch thread.
// Only `sessions-server` has this. It takes nothing, and replies with a Census.
inline constexpr MethodId kCensus = 300;
// Only `overload-server` has these. Each takes a Duration, and replies after that long.
inline constexpr MethodId kBusy = 500;
inline constexpr MethodId kBusyOnWorker = 501;
inline constexpr Duration kLongestBusyTime = std::chrono::seconds(1);
// Only a mesh's rank 0 has this. It takes a Meeting and then text, and replies once every rank has
// called.
inline constexpr MethodId kMeet = 400;

struct Meeting {
  uint64_t fingerprint;
  uint64_t number;
  uint64_t rank;
};

struct FloorOffer {
  uint64_t link_name;  // A UDP port, or what ListenRingLink gave.
  uint64_t packet_bytes;
  uint64_t window_bytes;
  uint64_t window_packets;
  VerbsEnd verbs_end;
};

struct FloorOutcome {
  uint64_t corrupt;
  uint64_t retransmits;
};

}  // namespace flit::bench
